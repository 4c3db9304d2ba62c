//! Which rate limits a request falls under, and under which key each counts it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::net::IpAddr;
use std::time::Duration;

use percent_encoding::percent_decode_str;

use crate::table::{Rate, Table};
use crate::{Error, RateLimit, RateScope, Refusal, Visit};

pub struct Limits(Vec<Limit>);

struct Limit {
    table: &'static Table,
    /// Its place in the plan.
    index: usize,
    /// Stands for the site and the limit's terms, so that its counts outlast a change to others.
    identity: u64,
    rate: Rate,
    paths: Paths,
    methods: Vec<String>,
    per: RateScope,
}

enum Paths {
    Below(Vec<u8>),
    Page(Vec<u8>),
}

impl Limits {
    pub fn new(limits: &[RateLimit], site: impl Hash) -> Result<Self, Error> {
        // A limit that is listed twice would count each request twice.
        let distinct = limits.iter().enumerate().filter(|&(at, it)| !limits[..at].contains(it));
        let compile = |(index, limit): (usize, &RateLimit)| {
            let table = Table::shared().map_err(Error::Memory)?;
            let span = Duration::from_secs(limit.seconds.into());
            Ok(Limit {
                table,
                index,
                identity: table.hasher().hash_one((&site, limit)),
                rate: Rate::new(limit.requests, span).ok_or(Error::EmptyLimit)?,
                paths: Paths::new(limit.path.as_deref().unwrap_or("*")),
                methods: limit.methods.clone(),
                per: limit.per,
            })
        };
        distinct.map(compile).collect::<Result<_, _>>().map(Self)
    }

    /// Counts the request under all its limits, or under none: a client whom one limit refuses
    /// must not use up another, which it may share with everyone.
    pub fn take(&self, visit: &Visit<'_>) -> Result<(), Refusal> {
        let applying = self.0.iter().filter(|limit| limit.applies_to(visit));
        for (taken, limit) in applying.clone().enumerate() {
            if let Err(wait) = limit.table.take(limit.key(visit), limit.rate, limit.table.now()) {
                applying.take(taken).for_each(|it| it.table.give_back(it.key(visit), it.rate));
                return Err(Refusal::Rate { index: limit.index, wait });
            }
        }
        Ok(())
    }
}

impl Limit {
    fn applies_to(&self, visit: &Visit<'_>) -> bool {
        let is_method = |method: &String| method.as_bytes().eq_ignore_ascii_case(visit.method);
        (self.methods.is_empty() || self.methods.iter().any(is_method))
            && self.paths.contains(visit.path)
    }

    fn key(&self, visit: &Visit<'_>) -> u64 {
        let mut hasher = self.table.hasher().build_hasher();
        hasher.write_u64(self.identity);
        if self.per != RateScope::Path {
            match visit.client {
                IpAddr::V4(address) => (4_u8, u64::from(address.to_bits())).hash(&mut hasher),
                IpAddr::V6(address) => (6_u8, (address.to_bits() >> 64) as u64).hash(&mut hasher),
            }
        }
        if self.per != RateScope::Client {
            page(visit.path).iter().for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
        }
        hasher.finish()
    }
}

impl Paths {
    fn new(pattern: &str) -> Self {
        let decode = |path| percent_decode_str(path).collect::<Vec<_>>();
        match pattern.strip_suffix('*') {
            Some(start) => Self::Below(decode(start)),
            None => Self::Page(page(&decode(pattern)).to_vec()),
        }
    }

    fn contains(&self, path: &[u8]) -> bool {
        match self {
            Self::Below(start) => {
                path.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start))
            }
            Self::Page(named) => page(path).eq_ignore_ascii_case(named),
        }
    }
}

/// Many applications serve one page as `/login`, `/login/`, `/login;a=1` and `/LOGIN`.
fn page(path: &[u8]) -> &[u8] {
    let path = path.split(|&byte| byte == b';').next().unwrap_or_default();
    path.strip_suffix(b"/").unwrap_or(path)
}
