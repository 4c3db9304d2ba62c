//! Which gRPC services the origin has shown that it serves. `module/grpc.c` says why that matters.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// How long the origin's answer is believed.
const LIFETIME: Duration = Duration::from_secs(60);
/// Clients choose the names, so their number is bounded. Forgetting one only costs a probe.
const MAX_SERVICES: usize = 256;

/// A service is known by its host name and its path, since an origin may route by either.
#[derive(Default)]
pub struct Services {
    confirmed: HashMap<Vec<u8>, Instant>,
}

impl Services {
    pub fn confirm(&mut self, service: &[u8], now: Instant) {
        if self.confirmed.len() >= MAX_SERVICES {
            self.confirmed.clear();
        }
        self.confirmed.insert(service.to_vec(), now);
    }

    pub fn is_confirmed(&self, service: &[u8], now: Instant) -> bool {
        self.confirmed.get(service).is_some_and(|&then| now.duration_since(then) < LIFETIME)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confirmation_covers_one_service_for_a_while() {
        let (mut services, now) = (Services::default(), Instant::now());
        services.confirm(b"a.test/shop.Cart/", now);
        assert!(services.is_confirmed(b"a.test/shop.Cart/", now));
        assert!(!services.is_confirmed(b"b.test/shop.Cart/", now));
        assert!(!services.is_confirmed(b"a.test/shop.Cart/", now + LIFETIME));
    }
}
