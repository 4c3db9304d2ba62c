//! A policy's settings as directives, and as the variables that the CRS reads.

use crate::{Limits, OverLimit, Policy, Preset};

const API_METHODS: &[&str] = &["GET", "HEAD", "POST", "OPTIONS", "PUT", "PATCH", "DELETE"];
const API_CONTENT_TYPES: &[&str] = &[
    "application/x-www-form-urlencoded",
    "multipart/form-data",
    "text/xml",
    "application/xml",
    "application/soap+xml",
    "application/json",
    "application/*+json",
    "application/x-ndjson",
    "application/grpc",
    "application/grpc+proto",
];

/// What the engine reads of a message.
pub fn engine(policy: &Policy) -> String {
    let Limits {
        request_body_bytes,
        request_fields_bytes,
        over_limit,
        arguments,
        json_depth,
        response_body_bytes,
    } = policy.limits;
    let action = match over_limit {
        OverLimit::Reject => "Reject",
        OverLimit::InspectStart => "ProcessPartial",
    };
    let responses = match policy.inspect_responses {
        false => "SecResponseBodyAccess Off".to_owned(),
        true => format!(
            "SecResponseBodyAccess On\n\
             SecResponseBodyMimeType text/plain text/html text/xml application/json application/xml\n\
             SecResponseBodyLimit {response_body_bytes}\n\
             SecResponseBodyLimitAction ProcessPartial"
        ),
    };
    format!(
        "SecRuleEngine On\n\
         SecAuditEngine Off\n\
         SecRequestBodyAccess On\n\
         SecRequestBodyLimit {request_body_bytes}\n\
         SecRequestBodyNoFilesLimit {request_fields_bytes}\n\
         SecRequestBodyLimitAction {action}\n\
         SecRequestBodyJsonDepthLimit {json_depth}\n\
         SecArgumentsLimit {arguments}\n\
         {responses}\n"
    )
}

/// The methods and content types that a policy allows. None leaves the choice to the release.
pub struct Allowed {
    methods: Option<Vec<String>>,
    content_types: Option<Vec<String>>,
}

impl Allowed {
    pub fn by(policy: &Policy) -> Self {
        let preset = |list: &[&str]| {
            (policy.preset == Preset::Api).then(|| list.iter().map(|&it| it.to_owned()).collect())
        };
        let types = (policy.allowed_content_types.as_ref())
            .map(|types| types.iter().map(|it| it.to_ascii_lowercase()).collect());
        Self {
            methods: policy.allowed_methods.clone().or_else(|| preset(API_METHODS)),
            content_types: types.or_else(|| preset(API_CONTENT_TYPES)),
        }
    }

    fn content_types(&self) -> impl Iterator<Item = &str> {
        self.content_types.iter().flatten().map(String::as_str)
    }

    pub fn has_ndjson(&self) -> bool {
        self.content_types().any(|it| it == "application/x-ndjson")
    }

    pub fn has_grpc(&self) -> bool {
        self.content_types()
            .any(|it| it == "application/grpc" || it.starts_with("application/grpc+"))
    }

    /// The CRS compares whole types, so its rule is taken off those that match a pattern.
    pub fn patterns(&self) -> Option<String> {
        let escape =
            |it: &str| it.replace('.', r"\.").replace('+', r"\+").replace('*', r"[\w.+-]+");
        let patterns: Vec<_> =
            self.content_types().filter(|it| it.contains('*')).map(escape).collect();
        (!patterns.is_empty()).then(|| {
            format!(
                "SecRule REQUEST_HEADERS:Content-Type \"@rx ^(?:{})\\s*(?:;|$)\" \\\n    \
                 \"id:200101,phase:1,t:none,t:lowercase,pass,nolog,ctl:ruleRemoveById=920420\"\n",
                patterns.join("|")
            )
        })
    }
}

/// The rule that configures the CRS of version `major`. It follows `crs-setup.conf`, and so wins.
pub fn variables(policy: &Policy, allowed: &Allowed, major: u8) -> String {
    let (blocking, detection) = match major {
        3 => ("paranoia_level", "executing_paranoia_level"),
        _ => ("blocking_paranoia_level", "detection_paranoia_level"),
    };
    let mut values = vec![
        (blocking, policy.blocking_paranoia.to_string()),
        (detection, policy.detection_paranoia.unwrap_or(policy.blocking_paranoia).to_string()),
        ("inbound_anomaly_score_threshold", policy.inbound_threshold.to_string()),
        ("outbound_anomaly_score_threshold", policy.outbound_threshold.to_string()),
    ];
    if let Some(methods) = &allowed.methods {
        values.push(("allowed_methods", methods.join(" ")));
    }
    if allowed.content_types.is_some() {
        let whole: Vec<_> = allowed.content_types().filter(|it| !it.contains('*')).collect();
        values.push(("allowed_request_content_type", format!("|{}|", whole.join("| |"))));
    }
    let actions: String =
        values.iter().map(|(name, value)| format!(",\\\n    setvar:'tx.{name}={value}'")).collect();
    format!("SecAction \"id:200100,phase:1,t:none,pass,nolog{actions}\"\n")
}
