use serde_json::json;

use crate::{args::Global, failure::Failure, output::Output};

pub fn run(global: &Global, output: &mut Output) -> Result<(), Failure> {
    let changed = global.open_store()?.upgrade()?;
    let plain = match changed {
        true => "upgraded; older releases now refuse this store",
        false => "the store has the newest format already, or does not exist yet",
    };
    output.result(plain, || json!({ "changed": changed }))
}
