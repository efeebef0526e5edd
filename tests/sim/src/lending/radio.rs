//! Loses, delays, repeats, damages and misdirects the messages of devices.

use super::DEVICES;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Report,
    Answer,
}

#[derive(Clone)]
pub struct Message {
    pub kind: Kind,
    /// The incarnation that made the report.
    pub life: usize,
    /// The one that a report comes from, or that an answer reaches.
    pub device: usize,
    pub bytes: Vec<u8>,
    /// Whether it was damaged or misdirected, and so must be refused.
    pub is_spoiled: bool,
}

pub struct Radio {
    random: fastrand::Rng,
    /// Of 100 messages.
    trouble: u8,
    late: Vec<Message>,
    pub faults: u64,
}

impl Radio {
    pub fn new(mut random: fastrand::Rng) -> Self {
        Self { trouble: random.u8(20..80), random, late: Vec::new(), faults: 0 }
    }

    pub fn is_troubled(&self) -> bool {
        self.trouble > 0
    }

    pub fn calm(&mut self) {
        self.trouble = 0;
    }

    /// What arrives now, if anything does.
    pub fn carry(&mut self, mut message: Message) -> Option<Message> {
        if self.random.u8(..100) >= self.trouble {
            return Some(message);
        }
        self.faults += 1;
        // The server picks a device's number, and so the length. The draws must not depend on that.
        let (place, bit) =
            (self.random.u32(..) as usize % message.bytes.len(), self.random.u8(..8));
        match self.random.u8(..12) {
            0..2 => return None,
            2..5 => {
                self.late.push(message);
                return None;
            }
            5..8 => {
                self.late.push(message.clone());
                return Some(message);
            }
            8 => message.bytes.truncate(place),
            9 => message.bytes.push(bit),
            10 if message.kind == Kind::Answer => {
                message.device = (message.device + self.random.usize(1..DEVICES)) % DEVICES;
            }
            _ => message.bytes[place] ^= 1 << bit,
        }
        Some(Message { is_spoiled: true, ..message })
    }

    /// Any one of the messages that are still on their way. While there is trouble, some dozens
    /// always stay behind, so that a message can be very late.
    pub fn take_late(&mut self) -> Option<Message> {
        let staying = if self.is_troubled() { 50 } else { 0 };
        let count = Some(self.late.len()).filter(|&count| count > staying)?;
        Some(self.late.swap_remove(self.random.usize(..count)))
    }
}
