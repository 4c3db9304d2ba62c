//! Random rule sets. Their vocabulary is small, so that rules match often and meet each other.

use fastrand::Rng;

use crate::pick;

/// How much of the language a rule set may use.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// What every supported libmodsecurity loads, and runs without keeping state.
    Library,
    /// Also what only the core reads, and the persistent collections.
    Core,
}

/// The choices for one place in a rule: those of both dialects, and those that `Core` adds.
/// Spaces separate them, and `~` stands for a space.
type Choices = [&'static str; 2];

const REQUEST_TARGETS: Choices = [
    "ARGS ARGS ARGS ARGS:a ARGS:A ARGS:q ARGS:/^a/ ARGS_GET ARGS_POST ARGS_NAMES ARGS_GET_NAMES \
     ARGS|!ARGS:a ARGS|!ARGS:/b$/ ARGS_NAMES|!ARGS_NAMES:red &ARGS &ARGS:a &ARGS:/^a/ \
     REQUEST_COOKIES REQUEST_COOKIES:a REQUEST_COOKIES_NAMES REQUEST_HEADERS REQUEST_HEADERS:X-A \
     &REQUEST_HEADERS:X-B REQUEST_HEADERS|!REQUEST_HEADERS:x-a REQUEST_FILENAME REQUEST_METHOD \
     QUERY_STRING REQUEST_BODY ARGS_COMBINED_SIZE RESPONSE_HEADERS:X-A RESPONSE_BODY \
     RESPONSE_STATUS REQBODY_PROCESSOR ARGS_POST_NAMES ARGS_NAMES:a ARGS_NAMES:/b/ !ARGS|ARGS:b \
     ARGS:a|!ARGS:A ARGS:/^a/|!ARGS:ab ARGS|!ARGS_GET:a &ARGS|!ARGS:a &REQUEST_BODY &ARGS_NAMES \
     REQUEST_HEADERS_NAMES &RESPONSE_STATUS REQBODY_ERROR XML:/* XML://@* &XML:/*",
    "XML ARGS:/^(a|q)$/",
];
const STATE_TARGETS: Choices = [
    "TX:x TX:y TX:X TX:level TX:score TX:0 TX:1 TX:d_red &TX:x &TX:1 &TX:/^d_/ MATCHED_VAR \
     MATCHED_VAR MATCHED_VAR_NAME MATCHED_VARS MATCHED_VARS_NAMES &MATCHED_VARS HIGHEST_SEVERITY \
     &MATCHED_VAR MATCHED_VARS:/:a$/ MATCHED_VARS|!MATCHED_VARS:ARGS:a TX:x|!TX:X RULE:id",
    "TX TX:/^d_/ TX|!TX:level TX:%{tx.x} IP:n GLOBAL ENV:weir_test",
];
const OPERATORS: Choices = [
    "@rx~red @rx~(re)(d)? @rx~^(\\w)(\\w*)$ @rx~(?i)b(l)?|([0-9]) @rx~^$ @rx~. @rx~^ARGS:(.) \
     @rxGlobal~([a-e]) @pm~red~blue @contains~e @containsWord~red @streq~red @streq~a \
     @beginsWith~re @endsWith~d @within~red~blue~1 @eq~0 @eq~1 @ge~2 @gt~0 @lt~2 @le~1 \
     @eq~%{tx.x} @ge~%{tx.level} @streq~%{MATCHED_VAR} @contains~%{tx.1} @within~%{tx.y} \
     @rx~^%{tx.level} @detectSQLi @detectXSS @validateByteRange~97-122 @validateUrlEncoding \
     @unconditionalMatch @strmatch~ed @gt~%{tx.y} @beginsWith~%{tx.y} @containsWord~%{tx.x} \
     @streq~%{ARGS.b} @rx~(x)?(.)(y)? @pm~RE~lu @validateUtf8Encoding",
    "@noMatch @rx~%{tx.x}",
];
const TRANSFORMATIONS: Choices = [
    "none lowercase lowercase uppercase urlDecode urlDecodeUni trim length removeWhitespace \
     compressWhitespace normalizePath htmlEntityDecode hexEncode cmdLine",
    "base64Decode sqlHexDecode md5",
];
const SETVARS: Choices = [
    "tx.x=1 tx.x=red tx.x=+1 tx.X=-2 tx.y=%{tx.x} tx.y=%{MATCHED_VAR} tx.y=%{MATCHED_VAR_NAME} \
     tx.x=%{tx.0} tx.y=%{tx.1}-%{tx.2} tx.score=+%{tx.level} tx.score=+5 tx.score=+%{tx.x} \
     tx.level=2 tx.level=+1 !tx.x !tx.y tx.y tx.d_%{tx.level}=1 tx.d_%{MATCHED_VAR}=+1 \
     tx.d_red=3 tx.1=b tx.y=%{ARGS.a} tx.y=%{rule.id} tx.x=+%{MATCHED_VAR} tx.y=%{ARGS} \
     tx.y=%{REQUEST_HEADERS.x-a}% tx.y=%{MATCHED_VARS} tx.y=%{rule.severity} tx.x=-%{tx.x}",
    "tx.%{tx.y}=2 tx.%{MATCHED_VAR_NAME}=1 !tx.d_%{tx.x} ip.n=+1 global.n=%{tx.x} tx.x=%{ip.n}",
];
const DISRUPTIONS: Choices = [
    "pass pass pass pass pass pass pass pass pass pass pass pass block block deny deny,status:401 \
     status:402 drop allow allow:phase allow:request redirect:/red",
    "",
];
const CONTROLS: Choices = [
    "ruleRemoveById=# ruleRemoveById=# ruleRemoveById=#-99 ruleRemoveByTag=one \
     ruleRemoveTargetById=#;ARGS:a ruleRemoveTargetById=#;ARGS ruleRemoveTargetById=#;TX:level \
     ruleRemoveTargetByTag=one;ARGS:a ruleRemoveTargetByTag=two;REQUEST_HEADERS:X-A \
     ruleRemoveTargetByTag=two;ARGS_NAMES:red ruleEngine=On ruleEngine=Off \
     ruleEngine=DetectionOnly requestBodyProcessor=URLENCODED requestBodyProcessor=XML \
     requestBodyProcessor=JSON ruleRemoveTargetById=#;ARGS:A ruleRemoveTargetByTag=one;ARGS \
     ruleRemoveTargetByTag=one;REQUEST_BODY ruleRemoveTargetByTag=two;TX:x",
    "ruleRemoveTargetById=#-99;ARGS:/^a/ ruleRemoveTargetById=#-99;TX:/l/ ruleRemoveByMsg=m \
     requestBodyAccess=Off",
];
const EXCLUSIONS: Choices = [
    "SecRuleRemoveById~# SecRuleRemoveByTag~two SecRuleRemoveByMsg~m \
     SecRuleUpdateTargetById~#~\"!ARGS:a\" SecRuleUpdateTargetById~#~\"!ARGS:/^a/\" \
     SecRuleUpdateTargetById~#~\"REQUEST_COOKIES\" SecRuleUpdateTargetByTag~one~\"!ARGS:q\" \
     SecRuleUpdateTargetByTag~one~\"!ARGS\" SecRuleUpdateTargetByTag~two~\"!TX:level\" \
     SecRuleUpdateActionById~#~\"pass\" SecRuleUpdateActionById~#~\"deny\" \
     SecRuleUpdateActionById~#~\"block\" SecRuleUpdateActionById~#~\"nolog\" \
     SecRuleUpdateActionById~#~\"setvar:tx.x=+1\" \
     SecRuleUpdateActionById~#~\"t:lowercase\" SecRuleUpdateActionById~#~\"deny,status:409\" \
     SecRuleUpdateTargetByTag~two~\"!ARGS:A\" SecRuleUpdateTargetByMsg~m~\"ARGS|!ARGS:a\"",
    "SecRuleUpdateActionById~#-99~\"t:none,t:lowercase,deny,status:405\"",
];
const DEFAULTS: Choices =
    ["log,pass nolog,pass log,deny log,deny,status:406 t:lowercase,pass setvar:tx.x=+1,pass", ""];
const LOGGING: Choices = [
    "log log nolog nolog msg:'m' log,msg:'%{MATCHED_VAR}' nolog,auditlog log,noauditlog",
    "logdata:'%{MATCHED_VAR_NAME}=%{tx.0}'",
];
const MARKERS: Choices = ["M N O", ""];
const FIRST_ID: u32 = 10;

/// The last rule. Comparisons look at messages that report an anomaly score, so this shows `TX`.
const REPORT: &str = "SecAction \"id:100,phase:5,pass,log,msg:'Anomaly Score %{tx.score} x=%{tx.x} \
    y=%{tx.y} level=%{tx.level} 0=%{tx.0} 1=%{tx.1} d=%{tx.d_red}'\"";

/// Directives, of which any can be left out.
pub fn rule_set(rng: &mut Rng, dialect: Dialect) -> Vec<String> {
    let ids = FIRST_ID..FIRST_ID + rng.u32(3..20);
    let mut writer = Writer { last_id: ids.end - 1, rng, dialect };
    let mut directives = writer.preamble();
    for id in ids {
        directives.push(writer.rule(id));
        match writer.rng.u8(..12) {
            0..=2 => directives.push(format!("SecMarker {}", writer.choose(MARKERS))),
            3 => directives.push(writer.choose(EXCLUSIONS)),
            _ => {}
        }
    }
    if writer.rng.u8(..4) > 0 {
        directives.extend(["M", "N", "O"].map(|marker| format!("SecMarker {marker}")));
    }
    directives.push(REPORT.into());
    directives
}

/// Rules that mostly add to a score, and rules that deny on it, as in CRS.
pub fn scoring_rule_set(rng: &mut Rng) -> Vec<String> {
    const GAINS: Choices = [
        "tx.score=+5 tx.score=+5 tx.score=+2 tx.score=+%{tx.level} tx.x=+3 tx.x=+3 \
         tx.score=-3 tx.score=+%{tx.x} tx.score=4",
        "",
    ];
    const THRESHOLDS: Choices =
        ["@ge~5 @ge~5 @gt~%{tx.level} !@lt~7 @ge~%{tx.x} @eq~5 @le~0 @contains~5", ""];
    let ids = FIRST_ID..FIRST_ID + rng.u32(4..14);
    let mut writer = Writer { last_id: ids.end - 1, rng, dialect: Dialect::Core };
    let mut directives = writer.preamble();
    for id in ids.clone() {
        let start = format!("id:{id},phase:{}", pick(writer.rng, &[1, 2, 2, 2, 2, 2]));
        directives.push(match if id + 1 == ids.end { 0 } else { writer.rng.u8(..12) } {
            0 => {
                let status = pick(writer.rng, &["", "", ",status:401"]);
                format!(
                    "SecRule TX:score \"{}\" \"{start},deny{status}\"",
                    writer.choose(THRESHOLDS)
                )
            }
            1 => format!("SecAction \"{start},pass,nolog,setvar:'{}'\"", writer.choose(GAINS)),
            2 | 3 => writer.rule(id),
            _ => {
                let [targets, operator, step, gain] = [
                    ["ARGS ARGS ARGS_NAMES REQUEST_COOKIES", ""],
                    OPERATORS,
                    TRANSFORMATIONS,
                    GAINS,
                ]
                .map(|choices| writer.choose(choices));
                let actions = format!("{start},pass,log,t:{step},setvar:'{gain}'");
                format!("SecRule {targets} \"{operator}\" \"{actions}\"")
            }
        });
    }
    directives.extend(["M", "N", "O"].map(|marker| format!("SecMarker {marker}")));
    directives
}

/// Rules around chains that screen a collection against a list, as CRS does the names of headers.
/// Most such chains are of the form that the core takes a shortcut for, and the rest are near it.
pub fn screening_rule_set(rng: &mut Rng) -> Vec<String> {
    const COLLECTIONS: Choices =
        ["ARGS_NAMES ARGS_NAMES ARGS REQUEST_HEADERS_NAMES REQUEST_COOKIES ARGS|!ARGS:a", ""];
    const MEMBERS: Choices = ["/%{tx.0}/ /%{tx.0}/ %{tx.0} x%{tx.0} %{tx.0}%{tx.x}", ""];
    const COMPARISONS: Choices = [
        "@within~%{tx.list} @within~%{tx.list} @streq~%{tx.y} @contains~%{tx.x} \
         @within~/a/%{tx.0} @beginsWith~/%{tx.level} !@within~%{tx.list}",
        "",
    ];
    const READERS: Choices = ["TX:/_red$/ TX:/^s#_b/ &TX:/s/ TX:s#_a TX:0 MATCHED_VARS TX:/q/", ""];
    let ids = FIRST_ID..FIRST_ID + rng.u32(2..7);
    let mut writer = Writer { last_id: ids.end - 1, rng, dialect: Dialect::Core };
    let mut directives = writer.preamble();
    directives
        .push("SecAction \"id:2,phase:1,pass,nolog,setvar:'tx.list=/red/ /q/ /x-b/'\"".into());
    for id in ids {
        let start = format!("id:{id},phase:{},pass,log", writer.rng.u8(1..3));
        directives.push(match writer.rng.u8(..8) {
            0 => writer.rule(id),
            1 => writer.choose(EXCLUSIONS),
            2 => format!("SecAction \"{start},ctl:{}\"", writer.choose(CONTROLS)),
            3 => format!("SecRule {} \"@rx ^[^0]\" \"{start}\"", writer.choose(READERS)),
            _ => {
                let [collection, step, member, comparison] =
                    [COLLECTIONS, TRANSFORMATIONS, MEMBERS, COMPARISONS]
                        .map(|it| writer.choose(it));
                let prefix =
                    if writer.one_in(6) { writer.choose(["s#_", ""]) } else { format!("s{id}_") };
                format!(
                    "SecRule {collection} \"@rx ^.*$\" \"{start},capture,t:{step},\
                     setvar:'tx.{prefix}%{{tx.0}}={member}',chain\"\n  \
                     SecRule TX:/^{prefix}/ \"{comparison}\" \"setvar:tx.score=+5\""
                )
            }
        });
    }
    directives.extend(["M", "N", "O"].map(|marker| format!("SecMarker {marker}")));
    directives.push(REPORT.into());
    directives
}

struct Writer<'a> {
    rng: &'a mut Rng,
    dialect: Dialect,
    last_id: u32,
}

impl Writer<'_> {
    /// One of `choices`, with a rule's id for its `#`.
    fn choose(&mut self, choices: Choices) -> String {
        let lists = &choices[..if self.dialect == Dialect::Core { 2 } else { 1 }];
        let all: Vec<_> = lists.iter().flat_map(|list| list.split_whitespace()).collect();
        let id = self.rng.u32(FIRST_ID..=self.last_id).to_string();
        pick(self.rng, &all).replace('~', " ").replace('#', &id)
    }

    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn preamble(&mut self) -> Vec<String> {
        let mut directives = vec![
            format!("SecRuleEngine {}", if self.one_in(6) { "DetectionOnly" } else { "On" }),
            "SecRequestBodyAccess On".into(),
            "SecResponseBodyAccess On".into(),
            "SecResponseBodyMimeType text/plain".into(),
            format!("SecAction \"id:1,phase:1,pass,nolog,setvar:tx.level={}\"", self.rng.u8(1..4)),
        ];
        for phase in 1..=4 {
            if self.one_in(3) {
                let actions = self.choose(DEFAULTS);
                directives.push(format!("SecDefaultAction \"phase:{phase},{actions}\""));
            }
        }
        directives
    }

    fn rule(&mut self, id: u32) -> String {
        let phase = pick(self.rng, &[1, 1, 1, 2, 2, 2, 2, 3, 4, 5]);
        let mut actions = vec![format!("id:{id},phase:{phase}")];
        // As CRS steers by paranoia level.
        if self.one_in(6) {
            let (level, marker) = (self.rng.u8(1..5), self.choose(MARKERS));
            let actions = format!("{},pass,nolog,tag:'one',skipAfter:{marker}", actions[0]);
            return format!("SecRule TX:level \"@lt {level}\" \"{actions}\"");
        }
        if !self.one_in(8) {
            actions.push(self.choose(DISRUPTIONS));
        }
        actions.push(self.choose(LOGGING));
        match self.rng.u8(..16) {
            0..=2 => actions.push("tag:'one'".into()),
            3..=5 => actions.push("tag:'two'".into()),
            6 => actions.push(format!("severity:{}", self.rng.u8(..8))),
            7 => actions.push(format!("skip:{}", self.rng.u8(1..4))),
            8 => actions.push(format!("skipAfter:{}", self.choose(MARKERS))),
            _ => {}
        }
        if self.one_in(6) {
            self.add_effects(&mut actions);
            return format!("SecAction \"{}\"", actions.join(","));
        }
        let length = pick(self.rng, &[1, 1, 1, 2, 2, 3]);
        let links = (1..=length).map(|at| self.link(std::mem::take(&mut actions), at < length));
        links.collect::<Vec<_>>().join("\n  ")
    }

    fn link(&mut self, mut actions: Vec<String>, is_chained: bool) -> String {
        let targets = (0..pick(self.rng, &[1, 1, 1, 2, 3])).map(|_| {
            let kind = pick(self.rng, &[REQUEST_TARGETS, REQUEST_TARGETS, STATE_TARGETS]);
            self.choose(kind)
        });
        let targets = targets.collect::<Vec<_>>().join("|");
        let negation = if self.one_in(5) { "!" } else { "" };
        let operator = self.choose(OPERATORS);
        for _ in 0..pick(self.rng, &[0, 0, 1, 1, 2, 3]) {
            actions.push(format!("t:{}", self.choose(TRANSFORMATIONS)));
        }
        actions.extend(self.one_in(3).then(|| "capture".into()));
        // 3.0.9 overlooks the severity of an unfinished `multiMatch` chain.
        let is_disputed = is_chained && actions.iter().any(|it| it.starts_with("severity"));
        actions.extend((self.one_in(10) && !is_disputed).then(|| "multiMatch".into()));
        self.add_effects(&mut actions);
        actions.extend(is_chained.then(|| "chain".into()));
        if actions.is_empty() {
            actions.push("t:none".into());
        }
        format!("SecRule {targets} \"{negation}{operator}\" \"{}\"", actions.join(","))
    }

    fn add_effects(&mut self, actions: &mut Vec<String>) {
        for _ in 0..self.rng.u8(..3) {
            actions.push(format!("setvar:'{}'", self.choose(SETVARS)));
        }
        if self.one_in(6) {
            actions.push(format!("ctl:{}", self.choose(CONTROLS)));
        }
    }
}
