use std::str::FromStr;

use tallymark_core::lending::Credential;

use super::books::check_serial;
use crate::{Error, ErrorKind};

const FORMAT: &str = "tallymark-device";

/// What a device needs to report to its server. Whoever has it can report as that device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceCredential {
    /// The device's serial number.
    pub serial: String,
    /// Its number and its secret.
    pub credential: Credential,
}

impl DeviceCredential {
    /// The credential of this serial number.
    pub const fn new(serial: String, credential: Credential) -> Self {
        Self { serial, credential }
    }

    /// The line that a credential's file has, with no line feed. It contains the secret.
    pub fn to_text(&self) -> String {
        let Self { serial, credential } = self;
        format!("{FORMAT} 1 {} {} {serial}", credential.device(), hex::encode(credential.secret()))
    }
}

/// Reads what [`to_text`](DeviceCredential::to_text) wrote. An error never quotes the text.
impl FromStr for DeviceCredential {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = |why: &str| Error::new(ErrorKind::InvalidInput, why);
        let mut rest = text.trim();
        let [format, version, number, secret] = [(); 4].map(|()| {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            rest = after.trim_start();
            word
        });
        if format != FORMAT {
            return Err(bad("this is not a device's credential, which begins `tallymark-device`"));
        } else if version.parse().is_ok_and(|version: u32| version > 1) {
            return Err(Error::new(
                ErrorKind::NewerFormat,
                "a newer release wrote this credential; upgrade Tallymark",
            ));
        }
        let credential = read_credential(number, secret).filter(|_| version == "1");
        let credential = credential.filter(|_| check_serial(rest).is_ok()).ok_or_else(|| {
            bad("the credential is cut short or altered; it is one line, with a version, a \
                 number, 64 hex digits and the serial number")
        })?;
        Ok(Self::new(rest.into(), credential))
    }
}

pub(super) fn read_credential(number: &str, secret: &str) -> Option<Credential> {
    Some(Credential::new(number.parse().ok()?, hex::FromHex::from_hex(secret).ok()?))
}
