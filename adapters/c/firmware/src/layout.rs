//! The layout of ids: any that a call names, or the one of TALLYMARK_FIXED_LAYOUT.

pub(crate) use chosen::{Settings, layout, settings};
use tallymark::{Config, Layout};

/// The window is the longer of the generator's and its source's, so this leaves it to the source.
const fn config(layout: Layout) -> Config {
    Config::new(layout).with_window_ms(1)
}

#[cfg(not(fixed_layout))]
mod chosen {
    use core::ffi::c_char;

    use tallymark::Layout;

    use crate::{
        arguments::text,
        status::{Outcome, invalid},
    };

    pub(crate) type Settings = tallymark::Config;

    pub(crate) fn settings(layout: Layout) -> Settings {
        super::config(layout)
    }

    pub(crate) unsafe fn layout(name: *const c_char) -> Outcome<Layout> {
        if name.is_null() {
            return Ok(Layout::IDWORKER);
        }
        // SAFETY: the header's contract.
        Layout::parse_basic(unsafe { text(name) }?).map_err(invalid)
    }
}

#[cfg(fixed_layout)]
mod chosen {
    use core::ffi::c_char;

    use tallymark::{Config, FixedConfig, Layout};

    use crate::{
        build_settings::{LAYOUT, LAYOUT_TEXT},
        status::{Outcome, invalid},
    };

    pub(crate) struct Settings;

    impl FixedConfig for Settings {
        const CONFIG: Config = match Layout::new(LAYOUT) {
            Ok(layout) => super::config(layout),
            Err(_) => panic!("build.rs has checked the layout"),
        };
    }

    pub(crate) fn settings(_: Layout) -> Settings {
        Settings
    }

    /// Nothing here can parse a layout, so only the very text of the setting is known to be the same.
    #[inline(always)]
    pub(crate) unsafe fn layout(name: *const c_char) -> Outcome<Layout> {
        let mut expected = LAYOUT_TEXT.to_bytes_with_nul().iter().enumerate();
        // SAFETY: the header's contract; the comparison ends at the name's zero, if not before.
        let is_same = name.is_null()
            || expected.all(|(at, &byte)| unsafe { *name.add(at) } == byte as c_char);
        if is_same { Ok(Settings::CONFIG.layout) } else { Err(invalid(())) }
    }
}
