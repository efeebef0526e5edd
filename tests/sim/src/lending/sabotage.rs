//! Breaks a rule of the real code, by forging the message that it gets.

use tallymark_core::lending::{Answer, Envelope, Offer, Report, Totals};

use super::{
    World,
    books::place_of,
    radio::{Kind, Message},
};
use crate::Sabotage;

impl World {
    pub(super) fn tamper_with(&self, message: &mut Message) {
        let Some(sabotage) = self.sabotage.filter(|_| !message.is_spoiled) else { return };
        let (device, life) = (&self.devices[message.device], &self.books.lives[message.life]);
        let (credential, buffer) = (&device.credential.credential, &mut [0; 200]);
        let forged = match message.kind {
            Kind::Answer if sabotage == Sabotage::TakeAnyIncarnation => {
                let answer = Answer::read(&message.bytes, credential, life.incarnation).unwrap();
                let envelope =
                    Envelope { incarnation: device.till.incarnation(), ..answer.envelope };
                message.life = device.life;
                Answer::write(buffer, credential, envelope, answer.lines())
            }
            // Or else the device would adopt that total, and mend the harm.
            Kind::Answer if sabotage == Sabotage::TakeUnitsBackUnasked => {
                let answer = Answer::read(&message.bytes, credential, life.incarnation).unwrap();
                let forge = |it: Offer| Offer { totals: Totals { returned: 0, ..it.totals }, ..it };
                let lines = answer.lines().map(|(name, offer)| (name, forge(offer)));
                Answer::write(buffer, credential, answer.envelope, lines)
            }
            Kind::Answer => return,
            Kind::Report => {
                let forge = |name, it: Totals| match sabotage {
                    Sabotage::TakeUnitsBackUnasked => {
                        let over = it.unsold().saturating_sub(device.levels[place_of(name)]);
                        Totals { returned: it.returned + over, ..it }
                    }
                    Sabotage::IgnoreTheWrittenOff if life.written_off.is_some() => {
                        Totals { sold: 0, ..it }
                    }
                    _ => it,
                };
                let report = Report::read(&message.bytes, credential).unwrap();
                let lines = report.lines().map(|(name, totals)| (name, forge(name, totals)));
                Report::write(buffer, credential, report.envelope, lines)
            }
        };
        message.bytes = forged.unwrap().to_vec();
    }
}
