use once_cell::race::OnceBox;

use super::Process;

/// A value that each process has its own of, such as a connection.
///
/// A forked child gets a new default value, and never uses or drops its parent's. It takes no lock
/// to do so, since a thread that the child does not have may hold that lock.
#[derive(Debug)]
pub struct ProcessLocal<T>(OnceBox<Link<T>>);

/// One link for each ancestor that used the value.
#[derive(Debug)]
struct Link<T> {
    owner: Process,
    /// Always `Some`, until dropped.
    value: Option<T>,
    next: ProcessLocal<T>,
}

impl<T> ProcessLocal<T> {
    /// Makes no value yet.
    #[expect(clippy::new_without_default, reason = "statics need it to be const")]
    pub const fn new() -> Self {
        Self(OnceBox::new())
    }
}

impl<T: Default> ProcessLocal<T> {
    /// This process's value.
    pub fn get(&self) -> &T {
        let link = self.0.get_or_init(|| {
            Box::new(Link {
                owner: Process::current(),
                value: Some(T::default()),
                next: Self::new(),
            })
        });
        link.value.as_ref().filter(|_| link.owner.is_current()).unwrap_or_else(|| link.next.get())
    }
}

impl<T> Drop for Link<T> {
    fn drop(&mut self) {
        // Dropping an ancestor's value would release what the ancestor still holds.
        if !self.owner.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}
