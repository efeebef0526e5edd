//! The table of results, in Markdown.

/// What a row must reach.
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
    ReportOnly,
}

pub fn print_header() {
    println!("| work | ours | peer or limit | ratio | target |\n|---|---|---|---|---|");
}

/// Prints `ours / peer` beside its target.
pub fn row(work: &str, unit: &str, ours: f64, (peer_name, peer): (&str, f64), target: Target) {
    let ratio = ours / peer;
    let verdict = |met| if met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtLeast(least) => format!("at least {least}: {}", verdict(ratio >= least)),
        Target::AtMost(most) => format!("at most {most}: {}", verdict(ratio <= most)),
        Target::ReportOnly => "none".into(),
    };
    let (ours, peer) = (three_digits(ours), three_digits(peer));
    println!(
        "| {work} | {ours} {unit} | {peer_name}: {peer} {unit} | {} | {target} |",
        three_digits(ratio)
    );
}

/// The value that `share` of the samples are at or below.
pub fn quantile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

pub fn median(samples: Vec<f64>) -> f64 {
    quantile(samples, 0.5)
}

fn three_digits(value: f64) -> String {
    let decimals = [1.0, 10.0, 100.0].iter().filter(|&&limit| value < limit).count();
    format!("{value:.decimals$}")
}
