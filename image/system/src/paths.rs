//! The appliance's places. `tmpfiles.d/weir.conf` makes them, and says who may use each.

/// The API's state folder.
pub const STATE: &str = "/var/lib/weir";
/// Where configurations are staged.
pub const STAGE: &str = "/var/lib/weir/run";
/// The compiled matchers.
pub const CACHE: &str = "/var/lib/weir/cache";
/// nginx's persistent collections and large bodies.
pub const NGINX_STATE: &str = "/var/lib/weir-nginx";
/// The status of the learner and the verifier.
pub const LEARNER_STATE: &str = "/var/lib/weir-learner";

/// The [`Layout`](crate::Layout).
pub const LAYOUT: &str = "/run/weir/layout.json";
/// nginx's table of bans.
pub const BANS: &str = "/run/weir/bans";
/// The rings from the workers to the API.
pub const REPORTS: &str = "/run/weir/reports";
/// The rings from the workers to the learner.
pub const RINGS: &str = "/run/weir/rings";
/// The answers to ACME challenges.
pub const CHALLENGES: &str = "/run/weir/challenges";
/// The learner's snapshots.
pub const SNAPSHOTS: &str = "/run/weir/snapshots";
/// Their buffers.
pub const HUGE_PAGES: &str = "/dev/hugepages/weir";
/// The learner's job.
pub const JOB: &str = "/run/weir/learner/job.json";
/// The process id of nginx's master.
pub const NGINX_PID: &str = "/run/weir/nginx/nginx.pid";
/// The packet filter's folder.
pub const FILTER: &str = "/run/weir/filter";
/// Its pinned program and maps.
pub const PINS: &str = "/run/weir/pins";

/// Where the API calls nginx's service.
pub const NGINX_SOCKET: &str = "/run/weir/nginx/control";
/// Where it calls the learner's.
pub const LEARNER_SOCKET: &str = "/run/weir/learner/control";
/// Where it makes a [`Call`](crate::Call).
pub const HELPER_SOCKET: &str = "/run/weir/system/control";
/// Where the console makes a [`LocalCall`](crate::LocalCall).
pub const CONSOLE_SOCKET: &str = "/run/weir/console/control";
