use crate::{Error, ErrorKind};

/// Starts `work` on tokio's blocking pool at once, and gives a future of its outcome.
pub fn off_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> impl Future<Output = Result<T, Error>> {
    let running = tokio::task::spawn_blocking(work);
    async { running.await.map_err(|cause| Error::new(ErrorKind::Other, cause))? }
}
