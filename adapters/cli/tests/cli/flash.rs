//! `flash image` and `flash inspect`.

use std::fs;

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use tallymark::{CounterStore, flash::FlashStore};

use crate::support::Home;

const IMAGE: &str = "tallymark flash image --worker 312 --not-before 2021-01-01";

#[test]
fn an_image_reads_back_in_both_formats_and_binutils_agrees() {
    let home = Home::new();
    let made = home.out(&format!("{IMAGE} -o a.bin; {IMAGE} -o a.HEX --address 0x0800_F000"));
    assert_eq!(made, "worker=312 not_before=2021-01-01T00:00:00.000Z size=8192\n".repeat(2));
    home.out("objcopy -I ihex -O binary a.HEX b.bin && cmp a.bin b.bin");
    let line = |address| {
        format!(
            "worker address={address} erases=1 worker=312 window_end=2021-01-01T00:00:00.000Z\n"
        )
    };
    assert_eq!(home.out("tallymark flash inspect a.bin"), line("0x0"));
    for resave in [
        "cat",
        "sed s/$/\\\\r/",
        "tr A-F a-f",
        "iconv -t utf-16",
        "grep -v FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF",
    ] {
        assert_eq!(
            home.out(&format!("{resave} < a.HEX > b; tallymark flash inspect b")),
            line("0x800f000")
        );
    }
}

#[test]
fn by_default_an_image_starts_a_window_from_now() {
    let made = Home::new()
        .json("faketime -f '2031-01-01 00:00:00' tallymark flash image --worker 1 -o a --json");
    assert!(made["not_before"].as_str().unwrap().starts_with("2031-01-01T00:06:13"), "{made}");
}

#[test]
fn a_dump_that_cannot_be_read_says_why() {
    let home = Home::new();
    home.out(&format!("{IMAGE} -o a.bin; {IMAGE} -o a.hex --address 0"));
    for (make, status, why) in [
        ("head -c 8192 /dev/zero | tr '\\0' '\\377'", 3, "not provisioned"),
        ("head -c 8192 /dev/zero", 1, "no readable Tallymark region"),
        ("head -c 4096 a.bin", 1, "only a part"),
        ("head -9 a.hex", 2, "cut short"),
        ("sed 3s/0/1/5 a.hex", 2, "line 3"),
        ("true", 2, "empty"),
    ] {
        assert_eq!(
            home.sh(&format!("({make}) > b; tallymark flash inspect b")).failed(status, why).stdout,
            ""
        );
    }
}

#[test]
fn a_shifted_dump_is_read_and_a_damaged_one_shows_what_is_left() {
    let home = Home::new();
    home.out(&format!("{IMAGE} -o a.bin"));
    let inspect = |make: &str| home.sh(&format!("({make}) > b; tallymark flash inspect b"));
    assert!(
        inspect("head -c 24 /dev/zero; cat a.bin").stdout.starts_with("worker address=0x18 erases")
    );
    assert!(
        inspect("head -c 24 /dev/zero; tail -c +25 a.bin")
            .stdout
            .starts_with("worker address=0x0 erases")
    );
    let damaged = inspect("head -c 80 a.bin; head -c 32 /dev/zero; tail -c +113 a.bin");
    assert!(
        damaged
            .failed(1, "may be later")
            .stdout
            .starts_with("worker address=0x0 damaged worker=312")
    );
}

struct Chip(Vec<u8>);

impl ErrorType for Chip {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Chip {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.len()
    }
}

impl NorFlash for Chip {
    const WRITE_SIZE: usize = 8;
    const ERASE_SIZE: usize = 2048;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.write(from, &vec![0xFF; (to - from) as usize])
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.0[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

#[test]
fn a_dump_of_a_whole_chip_shows_its_store_and_its_worker() {
    let mut store = FlashStore::<_, 3>::new(Chip(vec![7; 8192]), 4096..8192).unwrap();
    store.provision().unwrap();
    store.init("seats", 100, false).unwrap();
    for _ in 0..30 {
        store.reserve("seats", 1).unwrap();
        store.next("bills").unwrap();
    }
    store.next("gone").unwrap();
    store.delete_counter("gone").unwrap();
    let home = Home::new();
    fs::write(home.path("chip"), store.into_inner().0).unwrap();
    assert_eq!(
        home.out(&format!(
            "{IMAGE} -o a.bin > /dev/null; cat a.bin >> chip; tallymark flash inspect chip"
        )),
        "store address=0x1000 erases=2\n\
         counter\tbills\t30\n\
         stock\tseats\tavailable=70 reserved=30 completed=0 exhausted=false\n\
         worker address=0x2000 erases=1 worker=312 window_end=2021-01-01T00:00:00.000Z\n"
    );
}
