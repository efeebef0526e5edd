use std::io;

#[cfg(unix)]
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
pub fn shutdown() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

/// Calls `reload` on a thread after each SIGHUP, so that a file that blocks holds no request up.
#[cfg(unix)]
pub fn on_hangup(reload: impl Fn() + Clone + Send + 'static) -> io::Result<()> {
    let mut hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
    tokio::spawn(async move {
        while hangup.recv().await.is_some() {
            let _ = tokio::task::spawn_blocking(reload.clone()).await;
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub fn on_hangup(_: impl Fn()) -> io::Result<()> {
    Ok(())
}
