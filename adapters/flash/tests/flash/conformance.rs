use tallymark_conformance::{Fixture, conformance, durable_conformance};
use tallymark_flash::FlashStore;

use crate::fake::Fake;

struct OnFlash(Fake<8, 4096>);

impl Default for OnFlash {
    fn default() -> Self {
        let fixture = Self(Fake::blank(16));
        fixture.open().provision().unwrap();
        fixture
    }
}

impl Fixture for OnFlash {
    type Store = FlashStore<Fake<8, 4096>, 32, 200>;

    fn open(&self) -> Self::Store {
        FlashStore::new(self.0.clone(), self.0.all()).unwrap()
    }
}

conformance!(OnFlash);
durable_conformance!(OnFlash);
