use tallymark_conformance::flash::{Flash, chips::Nor};

/// Plain flash with words of `W` bytes.
pub type Fake<const W: usize, const PAGE: usize> = Flash<Nor<W, PAGE>>;
