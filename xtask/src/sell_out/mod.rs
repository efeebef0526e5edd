//! Lending from end to end: the kiosk in QEMU, a Linux gateway and web buyers sell out one stock.
//!
//! They sell side by side, in rounds, so that each gets its share however busy the machine is.

mod kiosk;
mod shop;

use std::{thread, time::Instant};

use self::{
    kiosk::Kiosk,
    shop::{Radio, Shop},
};
use crate::{
    boards::{MICROBIT, read},
    firmware::{field, number},
    run::{Outcome, in_words},
};

const TICKETS: u64 = 160;
const MAX_ROUNDS: u32 = 60;

pub fn test() -> Outcome {
    let program = MICROBIT.build_with("kiosk", "--features=lending")?;
    let (folder, started) = (tempfile::tempdir().map_err(in_words)?, Instant::now());
    let (_server, shop) = Shop::serve(folder.path())?;
    shop.on_server(&format!("stock init tickets {TICKETS}"))?;
    for (serial, level) in [("kiosk", 40), ("ferry", 9)] {
        shop.on_server(&format!("device add {serial} -o {serial}.txt"))?;
        shop.on_server(&format!("device allot {serial} tickets={level}"))?;
    }
    let image =
        "flash image --shared --credential kiosk.txt --page-size 1024 --pages 16 -o kiosk.bin";
    shop.run(&format!("{image} --server {}", shop.url), b"")?;
    let mut kiosk = Kiosk::start(&program, &read(&folder.path().join("kiosk.bin"))?)?;
    let [on_kiosk, on_ferry, on_web] = sell_out(&shop, &mut kiosk)?;
    let Kiosk { resets, resets_in_syncs, .. } = kiosk;
    kiosk.finish()?;

    let sold =
        format!("{on_kiosk} by the kiosk, {on_ferry} by the gateway and {on_web} on the web");
    let (figures, books) = (shop.on_server("stock show tickets")?, shop.on_server("device list")?);
    let books = books.replace('\t', " ");
    let are_booked = books.lines().zip([on_ferry, on_kiosk]).filter(|&(line, sold)| {
        field(line, "books") == Some("agree") && number(line, "sold") == Some(sold)
    });
    if on_kiosk + on_ferry + on_web != TICKETS
        || number(&figures, "completed") != Some(TICKETS)
        || are_booked.count() != 2
    {
        return Err(format!("of {TICKETS} tickets, these were sold: {sold}\n{figures}\n{books}"));
    }
    let returned: u64 = books.lines().filter_map(|line| number(line, "returned")).sum();
    let run = format!(
        "{sold}; {returned} returned; {resets} resets, {resets_in_syncs} of them in a sync"
    );
    if on_kiosk.min(on_ferry).min(on_web) < 12
        || returned == 0
        || resets < 10
        || resets_in_syncs == 0
    {
        return Err(format!("the run proves too little: {run}"));
    }
    println!("ok: {TICKETS} tickets sold once, in {} seconds: {run}", started.elapsed().as_secs());
    Ok(())
}

/// Gives how many tickets the buyers got from the kiosk, from the gateway and on the web.
fn sell_out(shop: &Shop<'_>, kiosk: &mut Kiosk) -> Outcome<[u64; 3]> {
    let (mut sold, mut radio) = ([0; 3], Radio::default());
    for round in 0..MAX_ROUNDS {
        if round == 4 {
            // So that it returns some tickets, and that older answers have a higher level.
            shop.on_server("device allot kiosk tickets=5")?;
        }
        // All try once more after the server has said so.
        let is_sold_out =
            field(&shop.on_server("stock show tickets")?, "exhausted") == Some("true");
        let [on_kiosk, on_ferry, first, second] = thread::scope(|scope| {
            let buyer = || scope.spawn(|| buy(shop, &shop.url, 2));
            let sellers = [
                scope.spawn(|| kiosk.sell(shop, round)),
                scope.spawn(|| sell_on_the_ferry(shop, &mut radio, round)),
                buyer(),
                buyer(),
            ];
            sellers.map(|seller| seller.join().unwrap_or(Err("a seller panicked".into())))
        });
        sold = [sold[0] + on_kiosk?, sold[1] + on_ferry?, sold[2] + first? + second?];
        if is_sold_out {
            break;
        }
    }
    Ok(sold)
}

fn sell_on_the_ferry(shop: &Shop<'_>, radio: &mut Radio, round: u32) -> Outcome<u64> {
    const STORE: &str = "sqlite:ferry.db";
    let gateway = |verb: &str, input: &[u8]| {
        shop.run(&format!("gateway {verb} --credential ferry.txt --store {STORE}"), input)
    };
    if round.is_multiple_of(4) {
        gateway(&format!("sync --server {}", shop.url), b"")?;
    } else if let Some(answer) = radio.send(shop, gateway("report", b"")?)? {
        gateway("accept", &answer)?;
    }
    buy(shop, STORE, 3)
}

/// Gives how many of the customers got a ticket.
fn buy(shop: &Shop<'_>, store: &str, customers: u32) -> Outcome<u64> {
    (0..customers).map(|_| shop.buy(store).map(u64::from)).sum()
}
