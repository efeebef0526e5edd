//! Sets levels, writes devices off, and restores the server from a backup.

use tallymark_std::devices::DeviceRegistry;
use tallymark_transfer::{Backup, backup, restore};

use super::{PerStock, STOCKS, World, books::place_of, text};
use crate::{
    checker::{Verdict, require},
    clock::empty_store,
};

#[derive(Default)]
pub struct Operator {
    /// The file, and the web's sales that it has.
    backup: Option<(Vec<u8>, PerStock<u64>)>,
    pub has_to_resume: bool,
}

impl World {
    pub(super) fn operate(&mut self, at: usize, allows_mishaps: bool) -> Verdict {
        self.tally.operator_steps += 1;
        let lives = &self.books.lives;
        let wiped =
            lives.iter().position(|it| it.device == at && it.is_wiped && it.written_off.is_none());
        match (self.random.u8(..100), wiped) {
            // Mostly sooner than the manual says, before each device has reported.
            (0..5, _) if self.operator.has_to_resume => self.resume(),
            (5..7, _) if allows_mishaps && !self.operator.has_to_resume => {
                self.back_up_or_restore()
            }
            (7..14, _) if allows_mishaps => self.write_off(self.devices[at].life),
            (14..60, Some(life)) => self.write_off(life),
            _ => self.change_levels(at),
        }
    }

    pub(super) fn change_levels(&mut self, at: usize) -> Verdict {
        self.devices[at].levels = STOCKS.map(|_| self.random.u64(..12).saturating_sub(2));
        self.allot(at)
    }

    pub(super) fn allot(&mut self, at: usize) -> Verdict {
        let device = &self.devices[at];
        let levels = Vec::from_iter(STOCKS.into_iter().zip(device.levels));
        self.server.devices().allot(&device.credential.serial, &levels).map(drop).map_err(text)
    }

    /// A wiped incarnation gets its true totals, as far as the server takes them. For one that is
    /// still selling, the operator guesses.
    pub(super) fn write_off(&mut self, life: usize) -> Verdict {
        let shown = self.shown(self.books.lives[life].device)?;
        let (life, mut given) = (&mut self.books.lives[life], PerStock::default());
        if let Some(own) = shown.incarnations.iter().find(|it| it.id == life.incarnation) {
            let mut sold = Vec::new();
            for (name, loan) in &own.loans {
                let (stock, totals) = (place_of(name), loan.totals);
                let least = totals.sold.max(loan.written_off.unwrap_or(0));
                let most = least.max(totals.granted - totals.returned);
                given[stock] = match life.is_wiped {
                    true => life.figures[stock].completed.clamp(least, most),
                    false => self.random.u64(least..=most),
                };
                sold.push((name.as_str(), given[stock]));
            }
            self.server.devices().write_off(&shown.serial, Some(own.id), &sold).map_err(text)?;
            self.tally.write_offs += 1;
            life.written_off = Some(given);
            life.is_in_doubt |= !life.is_wiped;
            self.books.had_a_mishap |= !life.is_wiped;
        }
        require(life.is_in_doubt || given == life.figures.map(|it| it.completed), || {
            format!("{} has sold {:?}, which the server cannot take", shown.serial, life.figures)
        })
    }

    fn back_up_or_restore(&mut self) -> Verdict {
        let Some((file, booked_for_the_web)) = self.operator.backup.take() else {
            let mut file = Vec::new();
            backup(&self.server, &mut file, |_| {}).map_err(text)?;
            self.operator.backup = Some((file, self.books.booked_for_the_web));
            return Ok(());
        };
        self.server = empty_store(&self.clock);
        let mut backup = Backup::from_reader("backup", &file[..], |_| {}).map_err(text)?;
        restore(&mut backup, &self.server, |_| {}).map_err(text)?;
        self.tally.restores += 1;
        self.operator.has_to_resume = true;
        (self.books.booked_for_the_web, self.books.had_a_mishap) = (booked_for_the_web, true);
        for life in &mut self.books.lives {
            (life.is_in_doubt, life.written_off) = (true, None);
        }
        Ok(())
    }

    /// The web shop has its own records, from which the sales since the backup are entered again.
    pub(super) fn resume(&mut self) -> Verdict {
        self.server.resume(false).map_err(text)?;
        self.operator.has_to_resume = false;
        for stock in 0..STOCKS.len() {
            let lost = self.books.sold_on_the_web[stock] - self.books.booked_for_the_web[stock];
            if lost > 0 {
                self.take_on_the_server(stock, lost)?;
            }
        }
        Ok(())
    }
}
