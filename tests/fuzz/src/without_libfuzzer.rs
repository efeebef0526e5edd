//! Runs each target on its seeds, and on seeded changes to them.

use fastrand::Rng;

const CHANGED_INPUTS: usize = 400;
const EDGES: [&str; 9] = [
    "",
    "0",
    "-1",
    "4294967295",
    "9007199254740992",
    "9223372036854775807",
    "18446744073709551615",
    "é",
    "\t",
];

macro_rules! tests {
    ($($target:ident)*) => {$(
        #[test]
        fn $target() {
            run(crate::$target::check, include_str!(concat!("../seeds/", stringify!($target), ".txt")));
        }
    )*};
}

tests! {
    backup_file cli_text device_message enrolment flash_image http_reply http_request id_text
    import_file intel_hex pool_fields record_file redis_keys redis_reply rtc_registers settings
    sqlite_file sqlite_rows urls worker_file worker_folder
}

fn run(check: fn(&[u8]), seeds: &str) {
    // As libFuzzer does, since the product catches the panics of its own threads.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::abort();
    }));
    let (seeds, mut random) =
        (Vec::from_iter(seeds.trim_end().split("\n---\n")), Rng::with_seed(1));
    let changes = (0..CHANGED_INPUTS).map(|turn| changed(seeds[turn % seeds.len()], &mut random));
    for input in seeds.iter().map(|seed| seed.as_bytes().to_vec()).chain(changes) {
        // Shown only after a failure, when the last is the one to blame.
        println!("{}", input.escape_ascii());
        check(&input);
    }
}

fn changed(seed: &str, random: &mut Rng) -> Vec<u8> {
    let mut input = seed.as_bytes().to_vec();
    for _ in 0..random.usize(1..3) {
        let at = random.usize(..=input.len());
        let digits = input[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let replaced = at..input.len().min(at + digits.max(random.usize(..2)));
        match random.bool() {
            true => input.splice(replaced, EDGES[random.usize(..EDGES.len())].bytes()).count(),
            false => input.splice(replaced, [random.u8(..)]).count(),
        };
    }
    input
}
