//! A server for tests in other languages. It prints the URL, and runs until its input ends.
//!
//! Each argument is a line of `postgresql.conf`.

use std::{env, io};

use tallymark_postgres_rig::Server;

fn main() -> io::Result<()> {
    let server = Server::start(&Vec::from_iter(env::args().skip(1)).join("\n"));
    println!("{}", server.url());
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
