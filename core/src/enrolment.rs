//! A server's reply to a device that enrols.

use crate::{Layout, UnixMillis};

/// What a device needs to provision its flash.
///
/// ```
/// # use tallymark_core::{Enrolment, EnrolmentError, Layout, UnixMillis};
/// let reply = br#"{"worker":7,"layout":"idworker","not_before_ms":1800000000000}"#;
/// let enrolment = Enrolment::parse(reply)?;
/// assert_eq!((enrolment.worker, enrolment.layout), (7, Layout::IDWORKER));
/// assert_eq!(enrolment.not_before, UnixMillis(1_800_000_000_000));
/// assert!(Enrolment::parse(&reply[..50]).is_err());
/// # Ok::<(), EnrolmentError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Enrolment {
    /// The device's worker id.
    pub worker: u32,
    /// The pool's layout, which the firmware's must equal.
    pub layout: Layout,
    /// No id may carry an earlier time.
    pub not_before: UnixMillis,
}

/// The bytes are not a whole reply, or its figures do not fit its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[error("this is not a whole reply to an enrolment")]
#[non_exhaustive]
pub struct EnrolmentError;

impl Enrolment {
    /// A server's reply is never longer, in this or any later release.
    pub const MAX_REPLY_LEN: usize = 256;

    /// Reads the body of a reply to `PUT /v1/devices/SERIAL`: a JSON object of strings without
    /// escapes and whole numbers. Members that it does not know are passed over.
    pub fn parse(body: &[u8]) -> Result<Self, EnrolmentError> {
        str::from_utf8(body).ok().and_then(Self::read).ok_or(EnrolmentError)
    }

    fn read(text: &str) -> Option<Self> {
        let mut rest = text.trim_ascii().strip_prefix('{')?.strip_suffix('}')?;
        let (mut worker, mut layout, mut not_before) = (None, None, None);
        loop {
            let name = value(&mut rest)?;
            rest = rest.strip_prefix(':')?;
            let value = value(&mut rest)?;
            let is_repeated = match name {
                "worker" => worker.replace(value.parse().ok()?).is_some(),
                "layout" => layout.replace(Layout::parse_basic(value).ok()?).is_some(),
                "not_before_ms" => not_before.replace(UnixMillis(value.parse().ok()?)).is_some(),
                _ => false,
            };
            match rest.strip_prefix(',') {
                _ if is_repeated => return None,
                Some(more) => rest = more,
                None => break,
            }
        }
        let (worker, layout, not_before) = (worker?, layout?, not_before?);
        layout.check_worker(worker).and(layout.check_time(not_before)).ok()?;
        rest.is_empty().then_some(Self { worker, layout, not_before })
    }
}

/// Takes a string or a number, and the space around it, from the front.
fn value<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let text = rest.trim_ascii_start();
    let (value, after) = match text.strip_prefix('"') {
        Some(string) => string.split_once('"').filter(|(string, _)| !string.contains('\\'))?,
        None => {
            let digits = text.bytes().take_while(u8::is_ascii_digit).count();
            text.split_at_checked(digits).filter(|_| digits > 0)?
        }
    };
    *rest = after.trim_ascii_start();
    Some(value)
}
