//! Ids with no set-up: `cargo run -p tallymark --example ids --features std`.

use tallymark::Error;

fn main() -> Result<(), Error> {
    for _ in 0..3 {
        let id = tallymark::next_id()?;
        let layout = tallymark::default_generator()?.config().layout;
        let parts = layout.decode(id)?;
        println!("{id} was made at {} by worker {}", parts.time, parts.worker);
    }
    Ok(())
}
