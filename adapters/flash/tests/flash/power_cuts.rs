use crate::{
    device::{Device, IdMaker, Shop},
    fake::Fake,
};

/// Cuts a run that goes round the ring at each of its bytes, then twice more early in recovery.
fn cut_at_every_byte<D: Device, const W: usize, const PAGE: usize>(pages: usize, steps: u32) {
    let uncut = Fake::<W, PAGE>::blank(pages);
    D::default().run(&uncut, steps);
    assert!(uncut.state().erases[0] >= 2, "the run is too short to reuse a bank");

    let total = uncut.state().bytes_changed;
    for byte in 0..total {
        let (flash, mut device) = (Fake::<W, PAGE>::blank(pages), D::default());
        flash.state().random.seed(byte as u64);
        let again = [40, 3 * PAGE].map(|within| flash.state().random.usize(..within));
        for power_for in [byte, again[0], again[1]] {
            flash.power_on(Some(power_for));
            device.run(&flash, 1000);
            assert!(flash.state().is_off);
        }
        flash.power_on(None);
        device.run(&flash, 3);
        device.run(&flash, 1);
    }
}

/// One long life. Half of its cuts come within a record's length of the boot.
fn cut_at_random<D: Device, const W: usize, const PAGE: usize>(pages: usize, cuts: u32) {
    let (flash, mut device) = (Fake::<W, PAGE>::blank(pages), D::default());
    let mut random = fastrand::Rng::with_seed(W as u64);
    for _ in 0..cuts {
        let within = if random.bool() { 40 } else { 4 * PAGE };
        flash.power_on(Some(random.usize(..within)));
        device.run(&flash, 1000);
        assert!(flash.state().is_off);
    }
    flash.power_on(None);
    let before = flash.state().bytes_changed;
    device.run(&flash, 20);
    assert!(flash.state().bytes_changed > before, "no progress once the power stayed on");
}

macro_rules! for_geometries {
    ($($name:ident: $word:literal, $page:literal, $pages:literal;)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn a_cut_at_any_byte_repeats_no_id() {
                cut_at_every_byte::<IdMaker, $word, $page>($pages, 120);
            }

            #[test]
            fn a_cut_at_any_byte_loses_no_change() {
                cut_at_every_byte::<Shop, $word, $page>($pages, 50);
            }

            #[test]
            fn twenty_thousand_cuts_each_repeat_no_id_and_lose_no_change() {
                cut_at_random::<IdMaker, $word, $page>($pages, 20_000);
                cut_at_random::<Shop, $word, $page>($pages, 20_000);
            }
        }
    )*};
}

for_geometries! {
    bytes: 1, 1024, 2;
    words_of_4_on_three_pages: 4, 640, 3;
    words_of_8_on_small_pages: 8, 128, 12;
    words_of_24: 24, 960, 2;
    words_of_32: 32, 2048, 2;
}
