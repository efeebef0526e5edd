//! Cuts at every byte of a short run. The campaign in `chips` has long lives with cuts at random.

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
        flash.state().seed(byte as u64);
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
        }
    )*};
}

for_geometries! {
    bytes: 1, 1024, 2;
    words_of_8_on_small_pages: 8, 128, 12;
    words_of_24: 24, 960, 2;
}
