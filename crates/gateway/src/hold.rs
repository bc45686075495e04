//! Named points at which a test can hold a call, to force a race. A release build has none.
//!
//! Each is beside a wait that is there anyway, so that it widens a race and makes no new one.

/// If a socket of this name listens in `$MEANWHILE_TEST_HOLDS`, connects to it and waits until the test hangs up.
#[cfg(debug_assertions)]
pub(crate) async fn hold(point: &str) {
    use tokio::io::AsyncReadExt;

    if let Some(folder) = std::env::var_os("MEANWHILE_TEST_HOLDS")
        && let Ok(mut test) = tokio::net::UnixStream::connect(std::path::Path::new(&folder).join(point)).await
    {
        let _ = test.read_u8().await;
    }
}

#[cfg(not(debug_assertions))]
pub(crate) async fn hold(_point: &str) {}
