//! Takes connections.

use std::net::TcpListener;

use axum::Router;

use crate::{Problem, Shared};

pub async fn serve(
    listener: TcpListener,
    router: Router<Shared>,
    app: Shared,
) -> Result<(), Problem> {
    listener.set_nonblocking(true)?;
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, router.with_state(app)).await?)
}
