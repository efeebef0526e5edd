//! Reports and answers as bytes. Apart from the first two bytes and the tag, they are postcard.
//!
//! ```text
//! | "R" or "A" | version | device | incarnation: 8 | level number | line ... | tag: 16 |
//! report's line   | name | granted | sold | returned |
//! answer's line   | name | granted | sold | returned | level |
//! ```

use core::fmt;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Offer, Totals};
use crate::{Name, Stock};

const VERSION: u8 = 1;
const TAG_LEN: usize = 16;

/// Why a message was refused, or could not be written. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum MessageError {
    #[error("the message is too short to be a report or an answer")]
    TooShort,
    #[error("a message can have at most {} bytes, and must fit its buffer", Envelope::MAX_LEN)]
    TooLong,
    #[error("the message is of the wrong kind; a server takes reports, and a device takes answers")]
    OtherKind,
    #[error("the message has version {version}, which this release does not know")]
    UnknownVersion { version: u8 },
    #[error("the message belongs to device {device}")]
    OtherDevice { device: u32 },
    #[error("the answer is for an earlier or later incarnation of this device")]
    OtherIncarnation,
    #[error("the message was altered or cut short, or made with another secret")]
    NotAuthentic,
    #[error("the message has a name or a figure that no stock can have")]
    Malformed,
}

/// A device's number, and the secret that it shares with its server.
#[derive(Clone)]
pub struct Credential {
    device: u32,
    secret: [u8; 32],
}

/// What a message says before its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Envelope {
    /// The random number that the device's store got when it was set up.
    pub incarnation: u64,
    /// The server's level number, or the highest that the device has seen.
    pub level_number: u64,
}

/// An authentic report: a device's totals for each stock that it was lent.
#[derive(Clone, Copy, Debug)]
pub struct Report<'a> {
    /// Whose it is.
    pub envelope: Envelope,
    lines: &'a [u8],
}

/// An authentic answer: a server's offer for each stock of a device.
#[derive(Clone, Copy, Debug)]
pub struct Answer<'a> {
    /// Whom it is for.
    pub envelope: Envelope,
    lines: &'a [u8],
}

impl Credential {
    /// `secret` must be random, and no other device's.
    pub const fn new(device: u32, secret: [u8; 32]) -> Self {
        Self { device, secret }
    }

    /// The device's number.
    pub const fn device(&self) -> u32 {
        self.device
    }

    /// The secret, for whatever stores the credential.
    pub const fn secret(&self) -> &[u8; 32] {
        &self.secret
    }

    pub(super) fn mac(&self, body: &[u8]) -> Result<Hmac<Sha256>, MessageError> {
        let mac = Hmac::new_from_slice(&self.secret).map_err(|_| MessageError::NotAuthentic)?;
        Ok(mac.chain_update(body))
    }
}

/// It leaves out the secret.
impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("device", &self.device).finish_non_exhaustive()
    }
}

impl Envelope {
    /// The longest message. It has room for 250 stocks with the longest names and the highest figures.
    pub const MAX_LEN: usize = 60_000;
}

impl<'a> Report<'a> {
    /// The device that a report claims to be from, so that the server can look up its credential.
    pub fn device(bytes: &[u8]) -> Result<u32, MessageError> {
        Ok(Kind::REPORT.split(bytes)?.0)
    }

    /// Checks all of a report.
    pub fn read(bytes: &'a [u8], credential: &Credential) -> Result<Self, MessageError> {
        Kind::REPORT.read(bytes, credential).map(|(envelope, lines)| Self { envelope, lines })
    }

    /// Writes a report into `buffer`, and gives the part that it fills.
    pub fn write<'n>(
        buffer: &'a mut [u8],
        credential: &Credential,
        envelope: Envelope,
        lines: impl IntoIterator<Item = (&'n str, Totals)>,
    ) -> Result<&'a [u8], MessageError> {
        let lines = lines.into_iter().map(|(name, totals)| (name, Offer { totals, level: 0 }));
        Kind::REPORT.write(buffer, credential, envelope, lines)
    }

    /// Each stock's name and totals.
    pub fn lines(&self) -> impl Iterator<Item = (&'a str, Totals)> + use<'a> {
        Kind::REPORT.lines(self.lines).flatten().map(|(name, offer)| (name, offer.totals))
    }
}

impl<'a> Answer<'a> {
    /// Checks all of an answer, and that it is for this incarnation.
    pub fn read(
        bytes: &'a [u8],
        credential: &Credential,
        incarnation: u64,
    ) -> Result<Self, MessageError> {
        let (envelope, lines) = Kind::ANSWER.read(bytes, credential)?;
        let is_ours = envelope.incarnation == incarnation;
        is_ours.then_some(Self { envelope, lines }).ok_or(MessageError::OtherIncarnation)
    }

    /// Writes an answer into `buffer`, and gives the part that it fills.
    pub fn write<'n>(
        buffer: &'a mut [u8],
        credential: &Credential,
        envelope: Envelope,
        lines: impl IntoIterator<Item = (&'n str, Offer)>,
    ) -> Result<&'a [u8], MessageError> {
        Kind::ANSWER.write(buffer, credential, envelope, lines.into_iter())
    }

    /// Each stock's name and offer.
    pub fn lines(&self) -> impl Iterator<Item = (&'a str, Offer)> + use<'a> {
        Kind::ANSWER.lines(self.lines).flatten()
    }
}

#[derive(Clone, Copy)]
struct Kind {
    letter: u8,
    /// How many of a line's figures it has.
    figures: usize,
}

impl Kind {
    const REPORT: Self = Self { letter: b'R', figures: 3 };
    const ANSWER: Self = Self { letter: b'A', figures: 4 };

    /// The device's number, and what lies between it and the tag.
    fn split(self, bytes: &[u8]) -> Result<(u32, &[u8]), MessageError> {
        match *bytes {
            _ if bytes.len() > Envelope::MAX_LEN => Err(MessageError::TooLong),
            [letter, ..] if letter != self.letter => Err(MessageError::OtherKind),
            [_, VERSION, ref rest @ ..] => {
                let (rest, _) = rest.split_last_chunk::<TAG_LEN>().ok_or(MessageError::TooShort)?;
                postcard::take_from_bytes(rest).map_err(|_| MessageError::TooShort)
            }
            [_, version, ..] => Err(MessageError::UnknownVersion { version }),
            _ => Err(MessageError::TooShort),
        }
    }

    fn read<'a>(
        self,
        bytes: &'a [u8],
        credential: &Credential,
    ) -> Result<(Envelope, &'a [u8]), MessageError> {
        let (device, rest) = self.split(bytes)?;
        if device != credential.device {
            return Err(MessageError::OtherDevice { device });
        }
        let (body, tag) = bytes.split_last_chunk::<TAG_LEN>().ok_or(MessageError::TooShort)?;
        credential.mac(body)?.verify_truncated_left(tag).map_err(|_| MessageError::NotAuthentic)?;
        let ((incarnation, level_number), lines) =
            postcard::take_from_bytes(rest).map_err(|_| MessageError::Malformed)?;
        self.lines(lines).try_for_each(|line| line.map(drop))?;
        Ok((Envelope { incarnation: u64::from_le_bytes(incarnation), level_number }, lines))
    }

    fn lines(self, mut rest: &[u8]) -> impl Iterator<Item = Result<(&str, Offer), MessageError>> {
        core::iter::from_fn(move || {
            let line = (!rest.is_empty()).then(|| self.take_line(core::mem::take(&mut rest)))?;
            Some(line.ok_or(MessageError::Malformed).map(|(line, after)| {
                rest = after;
                line
            }))
        })
    }

    fn take_line(self, bytes: &[u8]) -> Option<((&str, Offer), &[u8])> {
        let ((name, mut rest), mut figures) = (postcard::take_from_bytes(bytes).ok()?, [0; 4]);
        for figure in figures.iter_mut().take(self.figures) {
            (*figure, rest) = postcard::take_from_bytes(rest).ok()?;
        }
        let [granted, sold, returned, level] = figures;
        let offer = Offer { totals: Totals { granted, sold, returned }, level };
        is_sound(name, &figures).then_some(((name, offer), rest))
    }

    fn write<'a, 'n>(
        self,
        buffer: &'a mut [u8],
        credential: &Credential,
        envelope: Envelope,
        lines: impl Iterator<Item = (&'n str, Offer)>,
    ) -> Result<&'a [u8], MessageError> {
        let mut writer = Writer::new(self, buffer, credential, envelope);
        lines.for_each(|(name, offer)| writer.add_line(name, &offer));
        writer.finish()
    }
}

/// A message that is being written. It keeps a failure for [`finish`](Self::finish).
pub(super) struct Writer<'a, 'c> {
    kind: Kind,
    buffer: &'a mut [u8],
    credential: &'c Credential,
    len: Result<usize, MessageError>,
}

impl<'a, 'c> Writer<'a, 'c> {
    pub fn for_report(
        buffer: &'a mut [u8],
        credential: &'c Credential,
        envelope: Envelope,
    ) -> Self {
        Self::new(Kind::REPORT, buffer, credential, envelope)
    }

    fn new(
        kind: Kind,
        buffer: &'a mut [u8],
        credential: &'c Credential,
        envelope: Envelope,
    ) -> Self {
        let Envelope { incarnation, level_number } = envelope;
        let mut writer = Self { kind, buffer, credential, len: Ok(0) };
        writer.append(&(
            kind.letter,
            VERSION,
            credential.device,
            incarnation.to_le_bytes(),
            level_number,
        ));
        writer
    }

    pub fn add_line(&mut self, name: &str, offer: &Offer) {
        let Offer { totals: Totals { granted, sold, returned }, level } = *offer;
        let figures = [granted, sold, returned, level];
        if !is_sound(name, &figures) {
            self.len = Err(MessageError::Malformed);
        }
        self.append(&name);
        figures.iter().take(self.kind.figures).for_each(|figure| self.append(figure));
    }

    pub fn finish(self) -> Result<&'a [u8], MessageError> {
        let message =
            self.buffer.get_mut(..self.len? + TAG_LEN).filter(|it| it.len() <= Envelope::MAX_LEN);
        let message = message.ok_or(MessageError::TooLong)?;
        let (body, tag) = message.split_last_chunk_mut::<TAG_LEN>().ok_or(MessageError::TooLong)?;
        let full_tag = self.credential.mac(body)?.finalize().into_bytes();
        tag.iter_mut().zip(full_tag).for_each(|(place, byte)| *place = byte);
        Ok(message)
    }

    fn append(&mut self, value: &impl serde::Serialize) {
        self.len = self.len.and_then(|len| {
            let free = self.buffer.get_mut(len..).unwrap_or_default();
            Ok(len + postcard::to_slice(value, free).map_err(|_| MessageError::TooLong)?.len())
        });
    }
}

fn is_sound(name: &str, figures: &[u64]) -> bool {
    Name::new(name).is_ok() && figures.iter().all(|&figure| figure <= Stock::MAX_UNITS)
}
