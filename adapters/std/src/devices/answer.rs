//! Answers a device's report.

use tallymark_core::{
    Refusal, StoreError,
    lending::{Answer, Envelope, MessageError, Report},
};

use super::{
    Done,
    steps::{Caller, Steps},
};
use crate::Error;

/// The most bytes of an answer beside its lines, and of a line beside its name.
const OVERHEAD: usize = 48;

impl<C: Caller> Steps<'_, C> {
    pub async fn answer(&self, bytes: &[u8]) -> Done<Vec<u8>> {
        let serial = self.serial_of(Report::device(bytes).map_err(bad_message)?).await?;
        let updated = self.update(&serial, true, |books, attempt| {
            let report = Report::read(bytes, &books.credential).map_err(bad_message)?;
            if books.is_revoked {
                return Err(Refusal::DeviceRevoked.into());
            }
            let before = books.clone();
            let lines = books.answer(&report, &attempt.available, attempt.lends, attempt.now)?;
            let envelope = Envelope { level_number: books.account.level_number, ..report.envelope };
            let room = lines.iter().fold(OVERHEAD, |sum, (name, _)| sum + name.len() + OVERHEAD);
            let lines = lines.iter().map(|(name, offer)| (name.as_str(), *offer));
            let answer = Answer::write(&mut vec![0; room], &books.credential, envelope, lines)
                .map(<[u8]>::to_vec);
            let differences = Some(books.differences_since(&before)).filter(|it| !it.is_empty());
            let entry = differences.map(|it| ("device_difference", it.join("; ")));
            Ok((answer.map_err(bad_message)?, entry))
        });
        Ok(updated.await?.0)
    }
}

fn bad_message(error: MessageError) -> StoreError<Error> {
    StoreError::Store(error.into())
}

#[cfg(feature = "tokio")]
impl crate::AsyncStore {
    /// As [`DeviceRegistry::answer`](super::DeviceRegistry::answer).
    #[doc(hidden)]
    pub async fn answer_report(&self, report: &[u8]) -> Done<Vec<u8>> {
        use super::DeviceRegistry;
        use crate::backend::Backend;

        let store = self.blocking();
        if store.remote_devices().is_none() {
            return Steps { caller: self, token_name: None }.answer(report).await;
        }
        let report = report.to_vec();
        let answered = crate::off_runtime(move || Ok(store.devices().answer(&report)));
        answered.await.map_err(StoreError::Store)?
    }
}
