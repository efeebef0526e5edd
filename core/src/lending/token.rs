//! The bearer token with which a device enrols for a worker id.

use core::fmt;

use hmac::Mac;

use super::Credential;

/// No message begins like this, so no message's tag is a token.
const SUBJECT: &[u8] = b"token";

/// A device's bearer token, written as `device.NUMBER.HEX`. It does not reveal the secret.
#[derive(Clone, Copy)]
pub struct Token {
    device: u32,
    tag: u128,
}

impl Credential {
    /// The token with which it can enrol its own serial number for a worker id, and do nothing else.
    pub fn token(&self) -> Token {
        let tag = self.mac(SUBJECT).map(|mac| mac.finalize().into_bytes());
        let tag = tag.ok().and_then(|tag| tag.first_chunk().copied()).unwrap_or_default();
        Token { device: self.device(), tag: u128::from_be_bytes(tag) }
    }

    /// Whether `text` is its token. The comparison takes constant time.
    #[doc(hidden)]
    pub fn has_token(&self, text: &str) -> bool {
        let given = Token::parse(text).filter(|token| token.device == self.device());
        given
            .zip(self.mac(SUBJECT).ok())
            .is_some_and(|(token, mac)| mac.verify_truncated_left(&token.tag.to_be_bytes()).is_ok())
    }
}

impl Token {
    /// How each begins.
    #[doc(hidden)]
    pub const PREFIX: &str = "device.";

    /// The device that `text` claims to be the token of.
    #[doc(hidden)]
    pub fn device(text: &str) -> Option<u32> {
        Self::parse(text).map(|token| token.device)
    }

    fn parse(text: &str) -> Option<Self> {
        let (device, tag) = text.strip_prefix(Self::PREFIX)?.split_once('.')?;
        Some(Self { device: device.parse().ok()?, tag: u128::from_str_radix(tag, 16).ok()? })
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}.{:032x}", Self::PREFIX, self.device, self.tag)
    }
}

/// It leaves out the tag.
impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Token").field("device", &self.device).finish_non_exhaustive()
    }
}
