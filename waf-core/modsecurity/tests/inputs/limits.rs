//! With their deviations undone, limits do what the library's do.

use fastrand::Rng;
use weir_engine::{BodyLimit, LimitAction, Settings};
use weir_seclang::Variable;

use crate::twins::{Exchange, Twins};
use crate::{head, json, multipart, xml};

fn exchange(rng: &mut Rng) -> Exchange {
    [head::exchange, json::exchange, multipart::exchange, xml::exchange][rng.usize(..4)](rng)
}

#[test]
fn arguments_nesting_and_bodies_without_files() {
    let settings = Settings {
        arguments_limit: Some(3),
        json_depth_limit: Some(2),
        request_body_no_files_limit: Some(120),
        ..Settings::default()
    };
    let directives =
        "SecArgumentsLimit 3\nSecRequestBodyJsonDepthLimit 2\nSecRequestBodyNoFilesLimit 120";
    Twins::new(directives, settings).compare(800, &[Variable::InboundDataError], exchange);
}

#[test]
fn body_sizes_under_each_action() {
    for action in [None, Some(LimitAction::Reject), Some(LimitAction::ProcessPartial)] {
        let settings = Settings {
            request_body: BodyLimit { size: Some(25), action },
            response_body: BodyLimit { size: Some(20), action },
            ..Settings::default()
        };
        let mut directives = "SecRequestBodyLimit 25\nSecResponseBodyLimit 20\n".to_owned();
        if let Some(action) = action {
            directives += &format!("SecRequestBodyLimitAction {action:?}\n");
            directives += &format!("SecResponseBodyLimitAction {action:?}\n");
        }
        let exercised = [Variable::InboundDataError, Variable::OutboundDataError];
        Twins::new(&directives, settings).compare(250, &exercised, exchange);
    }
}
