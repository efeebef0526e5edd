use embedded_storage::nor_flash::NorFlash;
use tallymark_conformance::flash::{Flash, chips::Nor};

/// Plain flash with words of `W` bytes.
pub type Fake<const W: usize, const PAGE: usize> = Flash<Nor<W, PAGE>>;

/// Another chip with the same words written, and the others erased.
pub fn copy_of<const W: usize, const PAGE: usize>(flash: &Fake<W, PAGE>) -> Fake<W, PAGE> {
    let bytes = &flash.state().bytes;
    let mut copy = Fake::blank(bytes.len() / PAGE);
    copy.erase(0, bytes.len() as u32).unwrap();
    for (at, word) in (0..).step_by(W).zip(bytes.chunks(W)).filter(|(_, word)| *word != [0xFF; W]) {
        copy.write(at, word).unwrap();
    }
    copy
}
