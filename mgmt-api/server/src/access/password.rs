//! Hashes passwords with argon2id: 19 MiB and two passes, as OWASP advises.

use std::sync::Arc;

use argon2::Argon2;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use tokio::sync::Semaphore;

use crate::Problem;

const SHORTEST: usize = 12;
const LONGEST: usize = 256;

/// Runs one hash at a time, so that attempts to sign in cannot take the processors from the sites.
pub struct Hasher(Arc<Semaphore>);

impl Default for Hasher {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(1)))
    }
}

impl Hasher {
    /// The PHC string of a new password.
    pub async fn hash(&self, password: String) -> Result<String, Problem> {
        check_length("password", &password)?;
        let hash =
            move || Argon2::default().hash_password(password.as_bytes()).map(|it| it.to_string());
        self.run(hash).await?.map_err(Problem::internal)
    }

    /// Whether `hash` is that of `password`. To say no for want of a hash takes just as long.
    pub async fn verify(&self, password: String, hash: Option<String>) -> Result<bool, Problem> {
        self.run(move || match hash {
            Some(hash) => Argon2::default().verify_password(password.as_bytes(), &*hash).is_ok(),
            None => {
                std::hint::black_box(Argon2::default().hash_password(password.as_bytes())).ok();
                false
            }
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        // The permit goes with the work, which outlasts a client that hangs up.
        let permit = self.0.clone().acquire_owned().await.map_err(Problem::internal)?;
        let task = tokio::task::spawn_blocking(move || (work(), permit).0);
        task.await.map_err(Problem::internal)
    }
}

/// Length is all that is asked of a password or a passphrase.
pub fn check_length(field: &str, secret: &str) -> Result<(), Problem> {
    if (SHORTEST..=LONGEST).contains(&secret.chars().count()) {
        return Ok(());
    }
    let problem = format!("it must have from {SHORTEST} to {LONGEST} characters");
    Err(weir_config::Invalid::new(field, problem).into())
}
