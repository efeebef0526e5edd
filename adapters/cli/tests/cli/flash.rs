//! `flash image` and `flash inspect`.

use std::{collections::HashSet, fs};

use tallymark::{
    CounterStore, HoldStore,
    flash::{FlashStore, FlashWorker, SharedRegion, drivers::Inverted},
};
use tallymark_conformance::flash::{
    EraseFault, Flash,
    chips::{Nor, Stm32L0},
};

use crate::{server::rig::Serving, support::Home};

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

/// Takes the blocks as the RP2040's boot ROM does, into the 2 MiB of a Pico that are not blank.
fn through_the_boot_rom(file: &[u8]) -> Vec<u8> {
    let (mut flash, mut erased, mut written) =
        (vec![0x5A; 2 << 20], HashSet::new(), HashSet::new());
    // A host may send them in any order.
    for block in file.chunks(512).rev() {
        let word = |at: usize| u32::from_le_bytes(block.as_chunks().0[at]) as usize;
        assert_eq!([0, 1, 127].map(word), [0x0A32_4655, 0x9E5D_5157, 0x0AB1_6F30]);
        assert_eq!([2, 4, 6, 7].map(word), [0x2000, 256, file.len() / 512, 0xE48B_FF56]);
        let (at, number) = (word(3) - 0x1000_0000, word(5));
        assert!(at.is_multiple_of(256) && number < word(6) && written.insert(number));
        if erased.insert(number / 16) {
            flash[at / 4096 * 4096..][..4096].fill(0xFF);
        }
        flash[at..][..256].iter_mut().zip(&block[32..]).for_each(|(byte, new)| *byte &= new);
    }
    flash
}

#[test]
fn a_uf2_image_replaces_its_region_and_nothing_else_and_reads_back() {
    let home = Home::new();
    home.out(&format!("{IMAGE} -o a.bin; {IMAGE} -o a.uf2 --family RP2040 --address 0x101FD000"));
    let mut expected = vec![0x5A; 2 << 20];
    expected[0x1F_D000..0x1F_F000].copy_from_slice(&fs::read(home.path("a.bin")).unwrap());
    assert!(through_the_boot_rom(&fs::read(home.path("a.uf2")).unwrap()) == expected);
    assert_eq!(
        home.out("tallymark flash inspect a.uf2"),
        "worker address=0x101fd000 erases=1 worker=312 window_end=2021-01-01T00:00:00.000Z\n"
    );
    for (make, why) in [
        ("head -c 8192 a.uf2", "cut short"),
        ("head -c 100 a.uf2", "cut short"),
        ("head -c 1020 a.uf2; tail -c +1000 a.uf2", "block 1 is damaged"),
    ] {
        home.sh(&format!("({make}) > b; tallymark flash inspect b")).failed(2, why);
    }
}

#[test]
fn a_uf2_image_that_the_boot_loader_would_mishandle_is_refused() {
    let home = Home::new();
    for (options, why) in [
        ("-o a.uf2 --address 0x10100000", "--family"),
        ("-o a.uf2 --family rp2040", "--address"),
        ("-o a.uf2 --family pico --address 0", "expected rp2040"),
        ("-o a.uf2 --family rp2040 --address 0x1FE000", "add that to the driver's offset"),
        ("-o a.uf2 --family rp2040 --address 0x10FFF000", "16 MiB"),
        ("-o a.uf2 --family rp2040 --address 0x10100000 --page-size 1K", "whole sectors"),
        ("-o a.uf2 --family 0x202e3a91 --address 128 --page-size 128 --pages 8", "256 bytes"),
        ("-o a.bin --family rp2040", "only for a .uf2"),
    ] {
        home.sh(&format!("{IMAGE} {options}")).failed(2, why);
    }
    assert!(!home.path("a.uf2").exists());
}

#[test]
fn an_inverted_image_opens_on_flash_that_erases_to_zero() {
    let home = Home::new();
    let image = format!("{IMAGE} --inverted --page-size 128 --pages 8");
    home.out(&format!("{image} -o a.bin; {image} -o a.hex --address 0"));
    let flash = Flash::<Stm32L0>::holding(fs::read(home.path("a.bin")).unwrap());
    let mut worker = FlashWorker::new(Inverted::new(flash), 0..1024).unwrap();
    assert_eq!(worker.identity().unwrap().worker, 312);
    let without_blanks = "grep -v 00000000000000000000000000000000 a.hex > b";
    let shown = home.out(&format!("{without_blanks}; tallymark flash inspect --inverted b"));
    assert!(shown.starts_with("worker address=0x0 erases=1 worker=312"), "{shown}");
    home.sh("tallymark flash inspect a.bin").failed(1, "--inverted");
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

#[test]
fn a_dump_of_a_whole_chip_shows_its_store_and_its_worker() {
    let mut store =
        FlashStore::<_, 3>::new(Flash::<Nor<8, 2048>>::holding(vec![7; 8192]), 4096..8192).unwrap();
    store.provision().unwrap();
    store.init("seats", 100, false).unwrap();
    for _ in 0..30 {
        store.reserve("seats", 1).unwrap();
        store.next("bills").unwrap();
    }
    store.next("gone").unwrap();
    store.delete_counter("gone").unwrap();
    let home = Home::new();
    fs::write(home.path("chip"), &store.into_inner().state().bytes).unwrap();
    assert_eq!(
        home.out(&format!(
            "{IMAGE} -o a.bin > /dev/null; cat a.bin >> chip; tallymark flash inspect chip"
        )),
        "store address=0x1000 erases=2 format=2\n\
         counter\tbills\t30\n\
         stock\tseats\tavailable=70 reserved=30 completed=0 exhausted=false\n\
         worker address=0x2000 erases=1 worker=312 window_end=2021-01-01T00:00:00.000Z\n"
    );
}

#[test]
fn a_shared_image_becomes_a_till_whose_dump_shows_holds_keys_wear_and_a_move() {
    let home = Home::new();
    home.out(&format!("{IMAGE} --shared --pages 3 -o a.bin"));
    let bytes = [fs::read(home.path("a.bin")).unwrap(), vec![0xFF; 3 * 4096]].concat();
    let flash = Flash::<Nor<4, 4096>>::holding(bytes);
    let open = |region| FlashStore::<_, 2, 8, 1, 2, 1>::new(flash.clone(), region).unwrap();
    let mut shared = SharedRegion::new(open(0..0x3000));
    assert_eq!(shared.identity().unwrap().worker, 312);
    shared.store().init("seats", 100, false).unwrap();

    flash.state().erase_faults.insert(3, EraseFault::Reported);
    let mut store = open(0x3000..0x6000);
    store.move_from(0..0x3000).unwrap();
    store.create_hold("basket", &[("seats", 2)], None).unwrap();
    store.with_key("sale-1").next("bills").unwrap();
    fs::write(home.path("chip"), &flash.state().bytes).unwrap();
    assert_eq!(
        home.out("tallymark flash inspect chip"),
        "store address=0x0 moved\n\
         store address=0x3000 erases=2 worn_pages=1 worker=312 window_end=2021-01-01T00:00:00.000Z format=2\n\
         counter\tbills\t1\n\
         stock\tseats\tavailable=98 reserved=2 completed=0 exhausted=false\n\
         hold\tbasket\topen\n\
         key\tsale-1\n"
    );
    let objects = home.out("tallymark flash inspect chip --json");
    assert!(objects.contains(r#""worn_pages":1"#) && objects.contains(r#""state":"open""#));
    home.sh("head -c 12288 chip > b; tallymark flash inspect b").failed(1, "were moved");
}

#[test]
fn an_image_with_a_credential_borrows_stock_and_its_dump_never_shows_the_secret() {
    let home = Home::new();
    home.out(
        "export TALLYMARK_STORE=sqlite:shop.db; tallymark stock init seats 100 && \
         tallymark device add till -o till.txt && tallymark device allot till seats=20",
    );
    let image = format!("{IMAGE} --shared --credential till.txt");
    assert_eq!(
        home.out(&format!("touch a.bin; {image} -o a.bin > /dev/null; stat -c %a a.bin")),
        "600\n"
    );
    home.sh(&format!("{IMAGE} --credential till.txt -o b.bin")).failed(2, "--shared");
    home.sh(&format!("{image} -o ./till.txt")).failed(2, "would replace the credential");
    home.sh(&format!("{IMAGE} --shared --credential a.bin -o b.bin"))
        .failed(2, "cannot read the credential");
    let enrol = "tallymark flash image --shared --credential till.txt --server http://127.0.0.1:0";
    home.sh(&format!("{enrol} --serial other -o b.bin")).failed(2, "another device");

    let flash = Flash::<Nor<4, 4096>>::holding(fs::read(home.path("a.bin")).unwrap());
    let mut till = FlashStore::<_, 2, 8, 0, 0, 1, 1>::new(flash.clone(), flash.all()).unwrap();
    let credential = till.set_up_lending(0xAB).and(till.credential()).unwrap().unwrap();
    fs::write(home.path("report"), till.report(&credential, &mut [0; 64]).unwrap()).unwrap();
    home.out("tallymark device answer --store sqlite:shop.db < report > answer");
    till.accept(&credential, &fs::read(home.path("answer")).unwrap(), |_, _| {}).unwrap();
    till.reserve("seats", 3).unwrap();
    fs::write(home.path("chip"), &flash.state().bytes).unwrap();
    let device = credential.device();
    assert_eq!(
        home.out("tallymark flash inspect chip"),
        format!(
            "store address=0x0 erases=2 worker=312 window_end=2021-01-01T00:00:00.000Z \
             device={device} incarnation=00000000000000ab format=2\n\
             lent\tseats\tavailable=17 reserved=3 completed=0 exhausted=false granted=20 returned=0 level=20\n"
        )
    );
    let (objects, secret) =
        (home.out("tallymark flash inspect chip --json"), home.out("cut -d ' ' -f 4 till.txt"));
    assert!(objects.contains(r#""kind":"lent""#) && objects.contains(r#""granted":20"#));
    assert!(secret.trim().len() == 64 && !objects.contains(&secret[..8]));
}

#[test]
fn a_credential_enrols_its_device_for_an_image_until_it_is_revoked() {
    let home = Home::new();
    let store = "--store sqlite:shop.db";
    home.out(&format!("tallymark device add till -o till.txt {store}"));
    let server = Serving::start(&home, &format!("{store} --token operator"));
    let image = format!("tallymark flash image --shared --server {} -o a.bin", server.url);
    let worker = |flags: &str| home.json(&format!("{image} --json {flags}"))["worker"].clone();
    let enrolled = worker("--credential till.txt");
    assert_eq!(home.json("tallymark flash inspect a.bin --json")["worker"], enrolled);
    assert_eq!(worker("--serial till --token operator"), enrolled);
    assert_ne!(worker("--serial other --token operator"), enrolled);

    home.out(&format!("rm a.bin; tallymark device revoke till {store}"));
    home.sh(&format!("{image} --credential till.txt")).failed(2, "unknown or revoked");
    assert!(!home.path("a.bin").exists());
}
