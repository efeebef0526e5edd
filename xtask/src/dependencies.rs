//! What the crates may depend on.

use crate::{
    orms,
    run::{Outcome, cargo, read_output, run},
    workspace::{self, C_FIRMWARE, Package},
};

/// A crate may depend only on those in the lines above its own.
const LAYERS: [&[&str]; 10] = [
    &["tallymark-core"],
    &["tallymark-std"],
    NO_STD,
    &["tallymark-file", "tallymark-pool"],
    &["tallymark-wire"],
    &["tallymark-sqlite", "tallymark-postgres", "tallymark-redis", "tallymark-http"],
    &["tallymark"],
    &["tallymark-transfer", "tallymark-ffi", "tallymark-conformance"],
    &["tallymark-server", "tallymark-c", "tallymark-firmware", "tallymark-python"],
    &["tallymark-cli"],
];
/// These may depend on the core alone.
const NO_STD: &[&str] = &["tallymark-rtc", "tallymark-flash"];
const HTTP_CLIENTS: [&str; 2] = ["reqwest", "tallymark-http"];

pub fn check_order() -> Outcome {
    let mut packages = workspace::packages()?;
    packages.extend(workspace::packages_of(C_FIRMWARE)?);
    let mut faults: Vec<_> = packages.iter().flat_map(out_of_order).collect();
    faults.extend(clients_in_the_server()?);
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}

pub fn check_licences() -> Outcome {
    for manifest in [
        "Cargo.toml",
        C_FIRMWARE,
        "examples/firmware/Cargo.toml",
        "examples/hals/Cargo.toml",
        orms::MANIFEST,
    ] {
        run(&mut cargo(&format!(
            "deny --locked --workspace --all-features --manifest-path {manifest} check licenses sources"
        )))?;
    }
    Ok(())
}

fn layer(name: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&name))
}

/// Tests may depend on anything.
fn out_of_order(package: &Package) -> Vec<String> {
    let name = package.name.as_str();
    let limit = match layer(name) {
        Some(_) if NO_STD.contains(&name) => 1,
        Some(own) => own,
        None if package.is_product() => return vec![format!("{name} has no layer in {}", file!())],
        None => return Vec::new(),
    };
    (package.dependencies.iter())
        .filter(|it| it.path.is_some() && it.kind.as_deref() != Some("dev"))
        .filter(|it| layer(&it.name).is_none_or(|layer| layer >= limit))
        .map(|it| format!("{name} must not depend on {}; see {}", it.name, file!()))
        .collect()
}

fn clients_in_the_server() -> Outcome<Vec<String>> {
    let tree = "tree --locked -p tallymark-server --all-features --edges normal --prefix none";
    let tree = read_output(&mut cargo(tree))?;
    let is_linked = |name: &&str| tree.lines().any(|line| line.split(' ').next() == Some(name));
    let clients = HTTP_CLIENTS.into_iter().filter(is_linked);
    Ok(clients
        .map(|name| format!("tallymark-server must not link {name}, an HTTP client"))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{run::root, workspace::Dependency};

    fn passes(folder: &str, name: &str, kind: Option<&str>, on: &str) -> bool {
        let on = Dependency { name: on.into(), kind: kind.map(Into::into), path: Some(on.into()) };
        let package = Package {
            name: name.into(),
            dependencies: vec![on],
            features: Default::default(),
            manifest_path: root().join(folder).join("Cargo.toml"),
            publish: Some(Vec::new()),
        };
        out_of_order(&package).is_empty()
    }

    #[test]
    fn a_crate_depends_only_on_the_layers_above_it() {
        let redis_on = |kind, on| passes("adapters/redis", "tallymark-redis", kind, on);
        assert!(redis_on(None, "tallymark-pool"));
        assert!(redis_on(Some("dev"), "tallymark"));
        assert!(!redis_on(None, "tallymark-sqlite"));
        assert!(!redis_on(Some("build"), "tallymark"));
        assert!(!redis_on(None, "tallymark-sim"));
    }

    #[test]
    fn a_no_std_crate_depends_only_on_the_core() {
        assert!(passes("adapters/flash", "tallymark-flash", None, "tallymark-core"));
        assert!(!passes("adapters/flash", "tallymark-flash", None, "tallymark-std"));
    }

    #[test]
    fn an_adapter_needs_a_layer_and_a_test_does_not() {
        assert!(!passes("adapters/new", "tallymark-new", None, "tallymark-core"));
        assert!(passes("tests/new", "tallymark-new", None, "tallymark-cli"));
    }
}
