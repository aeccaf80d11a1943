//! `labelwright serve`: puts the parts together, and takes them down in order.

use std::{
    net::{SocketAddr, TcpListener},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use axum::Router;
use axum_server::{Handle, tls_rustls::RustlsConfig};
use hyper_util::rt::TokioTimer;
use labelwright_github::Retries;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    config::{Config, Tls},
    ingress,
    metrics::Metrics,
    outward::Outward,
    secrets::Secrets,
    store::Store,
    work::{self, Services},
};

pub async fn run(config_path: &Path) -> Result<()> {
    let config = Arc::new(Config::load(config_path)?);
    let secrets = Secrets::read(config.github.app_id)?;
    let redactor = secrets.redactor();
    let (github, writer) = labelwright_github::connect(&config.github.api_url, secrets.credentials, Retries::Never)?;
    let tls = match &config.tls {
        Some(tls) => Some(load_certificate(tls).await?),
        None => None,
    };
    // Bound before the store opens, so that a second copy stops here and leaves the first one's leases alone.
    let (public, admin) = (bind(config.listen, "listen")?, bind(config.admin_listen, "admin_listen")?);
    let store = Store::open(&config.database).await.context("opening the database")?;

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    if tls.is_none() && !config.listen.ip().is_loopback() {
        warn!("plain HTTP on an address that is not loopback; put a TLS proxy in front, or configure [tls]");
    }
    info!(listen = %public.local_addr()?, admin_listen = %admin.local_addr()?, tls = tls.is_some(), "listening");

    let metrics = Arc::new(Metrics::new());
    let receiver = ingress::router(config.clone(), secrets.webhook, store.clone(), metrics.clone());
    let outward = Outward::new(writer, store.clone(), redactor, &config.github);
    let services = Arc::new(Services { config, store: store.clone(), github, outward });
    let (handle, stopping) = (Handle::new(), CancellationToken::new());
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("stopping");
        handle.graceful_shutdown(Some(ingress::UPLOAD_DEADLINE));
        stopping.cancel();
        Ok(())
    };
    tokio::try_join!(
        stop,
        listen(public, tls, receiver, handle.clone()),
        listen(admin, None, metrics.router(), handle.clone()),
        async {
            work::run(services, &stopping).await;
            Ok(())
        },
    )?;
    store.close().await;
    info!("stopped");
    Ok(())
}

async fn load_certificate(Tls { certificate, key }: &Tls) -> Result<RustlsConfig> {
    let loaded = RustlsConfig::from_pem_file(certificate, key).await;
    let loaded = loaded.with_context(|| format!("reading {} and {}", certificate.display(), key.display()))?;
    // HTTP/1.1 only, so that one connection holds one upload and the header deadline covers every client.
    let mut tls = Arc::unwrap_or_clone(loaded.get_inner());
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    Ok(RustlsConfig::from_config(Arc::new(tls)))
}

fn bind(address: SocketAddr, key: &str) -> Result<TcpListener> {
    let listener =
        TcpListener::bind(address).with_context(|| format!("listening on {address}, the value of `{key}`"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

async fn listen(
    listener: TcpListener,
    tls: Option<RustlsConfig>,
    router: Router,
    handle: Handle<SocketAddr>,
) -> Result<()> {
    const HEADER_DEADLINE: Duration = Duration::from_secs(10);
    const READ_BUFFER_BYTES: usize = 32 << 10;
    let mut server = axum_server::from_tcp(listener)?.http1_only().handle(handle);
    let mut http = server.http_builder().http1();
    http.timer(TokioTimer::new()).header_read_timeout(HEADER_DEADLINE).max_buf_size(READ_BUFFER_BYTES);
    let service = router.into_make_service();
    match tls {
        Some(tls) => server.acceptor(axum_server::tls_rustls::RustlsAcceptor::new(tls)).serve(service).await?,
        None => server.serve(service).await?,
    }
    Ok(())
}
