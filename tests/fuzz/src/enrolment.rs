//! A reply to a device. Where serde_json reads it too, the two must agree.

use serde_json::Value;
use tallymark::Enrolment;

pub fn check(input: &[u8]) {
    let Ok(ours) = Enrolment::parse(input) else { return };
    assert!(ours.layout.compose(ours.not_before, ours.worker, 0).is_ok());
    assert!(Enrolment::parse(&input[..input.trim_ascii_end().len() - 1]).is_err());
    let Ok(theirs) = serde_json::from_slice::<Value>(input) else { return };
    let text = |name| theirs[name].as_str().map_or_else(|| theirs[name].to_string(), Into::into);
    assert_eq!(text("worker").parse(), Ok(ours.worker));
    assert_eq!(text("layout").parse(), Ok(ours.layout));
    assert_eq!(text("not_before_ms").parse(), Ok(ours.not_before.0));
}
