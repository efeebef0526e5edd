//! A layout, an offset and an id's text, a line each. What is read must write and read back the same.

use tallymark::{Codec, Format, Layout};

use crate::support::lines;

pub fn check(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let [layout, offset, text] = lines(&input);
    let layout = layout.parse().unwrap_or(Layout::IDWORKER);
    let codec = Codec::new(layout, offset.parse().unwrap_or_default());
    if let Ok(found) = codec.detect(text) {
        assert_eq!(codec.parse(text, found.format), Ok(found.id));
    }
    for &format in Format::ALL {
        let Ok(id) = codec.parse(text, format) else { continue };
        let parts = layout.decode(id).unwrap();
        assert_eq!(layout.compose(parts.time, parts.worker, parts.sequence), Ok(id));
        if format == Format::Decimal {
            assert!(text.contains(&id.get().to_string()));
        }
        for &other in Format::ALL {
            match codec.encode(id, other) {
                Ok(written) => assert_eq!(codec.parse(&written, other), Ok(id)),
                Err(why) => assert_ne!(other, format, "it was read, but {why}"),
            }
        }
    }
}
