use tallymark_conformance::{Fixture, SourceFixture, conformance};
use tallymark_core::UnixMillis;
use tallymark_flash::{FlashStore, FlashWorker};

use crate::fake::Fake;

type Flash = Fake<8, 4096>;

macro_rules! store_fixture {
    ($store:ty, $max_name_len:literal) => {
        struct OnFlash(Flash);

        impl Default for OnFlash {
            fn default() -> Self {
                let fixture = Self(Fake::blank(16));
                fixture.open().provision().unwrap();
                fixture
            }
        }

        impl Fixture for OnFlash {
            type Store = $store;

            const MAX_NAME_LEN: usize = $max_name_len;

            fn open(&self) -> Self::Store {
                FlashStore::new(self.0.clone(), self.0.all()).unwrap()
            }
        }

        conformance!(OnFlash: basics, durable);
    };
}

store_fixture!(FlashStore<Flash, 32>, 16);

mod long_names {
    use super::*;

    store_fixture!(FlashStore<Flash, 32, 200>, 200);
}

struct Provisioned(Flash);

impl Default for Provisioned {
    fn default() -> Self {
        let fixture = Self(Fake::blank(2));
        fixture.open().provision(7, UnixMillis(0)).unwrap();
        fixture
    }
}

impl SourceFixture for Provisioned {
    type Source = FlashWorker<Flash>;

    fn open(&self) -> Self::Source {
        FlashWorker::new(self.0.clone(), self.0.all()).unwrap()
    }
}

conformance!(Provisioned: source);
