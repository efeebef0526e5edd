//! The project's crates, as cargo describes them.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{
    orms,
    run::{Outcome, cargo, in_words, read_output, root},
};

pub const C_FIRMWARE: &str = "adapters/c/firmware/Cargo.toml";

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    pub dependencies: Vec<Dependency>,
    pub features: BTreeMap<String, Vec<String>>,
    pub manifest_path: PathBuf,
    /// The registries that it may go to, if not to all.
    pub publish: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Dependency {
    pub name: String,
    /// `dev`, `build`, or none for a normal one.
    pub kind: Option<String>,
    /// Set for the project's own crates.
    pub path: Option<PathBuf>,
}

impl Package {
    pub fn is_published(&self) -> bool {
        self.publish.as_ref().is_none_or(|registries| !registries.is_empty())
    }

    /// Whether users get it, from a registry or inside a binding.
    pub fn is_product(&self) -> bool {
        self.is_published() || self.manifest_path.starts_with(root().join("adapters"))
    }
}

/// Those of the main workspace.
pub fn packages() -> Outcome<Vec<Package>> {
    packages_of("Cargo.toml")
}

pub fn packages_of(manifest: &str) -> Outcome<Vec<Package>> {
    metadata(manifest, "packages")
}

/// The arguments that make cargo work on these.
pub fn selection(packages: &[Package]) -> String {
    packages.iter().map(|it| format!("-p {} ", it.name)).collect()
}

/// The same with their features, but for those in `without` and those that have a step of their own.
pub fn with_features(packages: &[Package], without: &[&str]) -> String {
    let mut arguments = format!("--locked {}--features=", selection(packages));
    for Package { name, features, .. } in packages {
        let features = features.keys().map(String::as_str);
        let wanted = features.filter(|it| !without.contains(it) && !orms::FEATURES.contains(it));
        arguments.extend(wanted.map(|feature| format!("{name}/{feature},")));
    }
    arguments
}

pub fn everything() -> Outcome<String> {
    Ok(with_features(&packages()?, &[]))
}

/// Without `defmt`, whose symbols a shared library cannot be linked with. Python's crate has no Rust
/// tests, and maturin builds it.
pub fn for_the_host() -> Outcome<String> {
    let mut packages = packages()?;
    packages.retain(|it| it.name != "tallymark-python");
    Ok(with_features(&packages, &["defmt"]))
}

fn metadata<T: DeserializeOwned>(manifest: &str, field: &str) -> Outcome<T> {
    let mut metadata = cargo("metadata --no-deps --format-version 1 --manifest-path");
    let all: Value = read_output(metadata.arg(manifest))?.parse().map_err(in_words)?;
    T::deserialize(&all[field]).map_err(in_words)
}

#[test]
fn a_plain_cargo_test_covers_every_crate() {
    let [mut all, by_default]: [Vec<String>; 2] =
        ["workspace_members", "workspace_default_members"]
            .map(|field| metadata("Cargo.toml", field).unwrap());
    all.retain(|member| !by_default.contains(member));
    assert!(all.is_empty(), "add these to default-members in Cargo.toml: {all:?}");
}
