//! Who is asking, and whether they may.

mod actor;
mod audit;
mod browser;
mod cookie;
mod password;
mod secret;
mod sessions;
mod setup;
mod sign_in;
mod throttle;
mod tokens;
mod users;

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use utoipa_axum::router::OpenApiRouter;
pub use weir_store::Role;
use weir_store::Store;

pub use self::actor::{Actor, Admin, CSRF_HEADER, Operator, Viewer, end_streams};
pub use self::browser::guard_browsers;
pub use self::cookie::SESSION as SESSION_COOKIE;
pub use self::secret::{ADMIN_TOKEN, admin_token, random as random_secret, write_private};
pub use self::setup::{offer_setup_code, setup_code};
use crate::{Problem, Shared};

/// The most bytes of a body that anyone may send.
const LARGEST_OPEN_BODY: usize = 16 << 10;

pub fn routes() -> OpenApiRouter<Shared> {
    let open = setup::routes().merge(sign_in::routes());
    (open.layer(axum::extract::DefaultBodyLimit::max(LARGEST_OPEN_BODY)))
        .merge(users::routes())
        .merge(tokens::routes())
        .merge(audit::routes())
}

/// What is known about clients, beside what the store has.
pub struct Access {
    admin_token: secret::Hash,
    sessions: sessions::Sessions,
    throttle: throttle::Throttle,
    hasher: password::Hasher,
    turn: Mutex<()>,
}

impl Access {
    pub fn open(state: &Path, store: &Store) -> Result<Self, Problem> {
        setup_code(state, store)?;
        Ok(Self {
            admin_token: secret::Hash::of(&admin_token(state)?),
            sessions: sessions::Sessions::default(),
            throttle: throttle::Throttle::default(),
            hasher: password::Hasher::default(),
            turn: Mutex::default(),
        })
    }

    /// The right to change users and tokens: what was checked about them stays true while it is
    /// held. It blocks.
    pub fn turn(&self) -> MutexGuard<'_, ()> {
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
