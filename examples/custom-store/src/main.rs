//! Serves the text store, and uses it as a client and as a generator would.
//!
//! ```text
//! cargo run -p custom-store -- FOLDER
//! ```

use std::{env, error::Error, future, sync::atomic::Ordering::Relaxed};

use tallymark::{Builder, CounterStore};
use tallymark_server::{Server, Settings};
use tokio::runtime::Runtime;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::args().nth(1).ok_or("give the folder to keep the store in")?;
    let requests = custom_store::register()?;
    let url = format!("counted:text:{folder}");

    // Binding also creates the pool of worker ids.
    let (runtime, mut settings) = (Runtime::new()?, Settings::default());
    settings.listen.set_port(0);
    let server = runtime.block_on(Server::bind(tallymark::open(&url)?, settings))?;
    let mut client = tallymark::open(&format!("http://{}", server.address()))?;
    runtime.spawn(server.run(future::pending()));
    println!("invoice {}", client.next("invoice")?);

    // This generator leases straight from the file, beside the server.
    let mut ids = Builder::new().lease(&url).build()?;
    println!("id {}", ids.next_id()?);
    println!("requests {}", requests.load(Relaxed));
    Ok(())
}
