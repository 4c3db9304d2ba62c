//! Which events are wanted. Its comments are the descriptions in the OpenAPI document.

use std::net::IpAddr;
use std::ops::Range;

use ipnet::IpNet;
use jiff::Timestamp;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use utoipa::IntoParams;

use crate::facet::{self, Facet};
use crate::{Action, Cause, Event, EventId};

/// An event must meet every condition that is given.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// At this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    pub since: Option<Timestamp>,
    /// Before this time.
    #[param(value_type = Option<String>, format = DateTime)]
    pub until: Option<Timestamp>,
    /// The name of a site.
    pub site: Option<String>,
    /// What was done.
    #[param(inline)]
    pub action: Option<Action>,
    /// What decided that.
    #[param(inline)]
    pub cause: Option<Cause>,
    /// An address, or a network such as `192.0.2.0/24`.
    #[serde(deserialize_with = "network")]
    #[param(value_type = Option<String>)]
    pub client: Option<IpNet>,
    /// An ISO 3166 code.
    pub country: Option<String>,
    /// The id of a rule that matched.
    pub rule: Option<u32>,
    /// The class of a rule that matched, such as `sqli`.
    pub class: Option<String>,
    /// The request's method.
    pub method: Option<String>,
    /// The host name that was asked for, without a port.
    pub host: Option<String>,
    /// The status that the client got.
    pub status: Option<u16>,
    /// A path, or with `*` at its end, all that start so.
    pub path: Option<String>,
    /// A target that a rule matched, such as `ARGS:q`, or with `*` at its end, all that start so.
    pub target: Option<String>,
    /// The lowest attack score.
    pub min_attack_score: Option<u8>,
    /// The highest.
    pub max_attack_score: Option<u8>,
    /// With `true`, only those whose block the attack score lifted.
    pub lifted: Option<bool>,
    /// An event's id, as on the block page.
    #[serde(deserialize_with = "id")]
    #[param(value_type = Option<String>)]
    pub id: Option<EventId>,
}

/// One of an event's values of this facet must be in this range.
pub struct Condition(pub Facet, pub Range<Vec<u8>>);

impl Filter {
    /// What it comes to. Those that are cheapest to look up come first.
    pub fn conditions(&self) -> Vec<Condition> {
        let between = |first, last: Vec<u8>| first..[last, vec![0]].concat();
        let exactly = |value: Vec<u8>| between(value.clone(), value);
        let text = |it: String| exactly(facet::text(&it));
        let pattern = |it: &String| match it.strip_suffix('*').map(facet::text) {
            // No text holds this byte.
            Some(start) => start.clone()..[start, vec![0xff]].concat(),
            None => exactly(facet::text(it)),
        };
        let network =
            |it: IpNet| between(facet::address(it.network()), facet::address(it.broadcast()));
        let time = (self.since.is_some() || self.until.is_some()).then(|| {
            facet::time(self.since.unwrap_or(Timestamp::MIN))
                ..facet::time(self.until.unwrap_or(Timestamp::MAX))
        });
        let (lowest, highest) = (self.min_attack_score, self.max_attack_score);
        let scores = lowest
            .or(highest)
            .map(|_| between(vec![lowest.unwrap_or(0)], vec![highest.unwrap_or(u8::MAX)]));
        let all = [
            (Facet::Id, time),
            (Facet::Id, self.id.map(facet::id).map(exactly)),
            (Facet::Site, self.site.clone().map(text)),
            (Facet::Action, self.action.map(|it| text(it.to_string()))),
            (Facet::Cause, self.cause.map(|it| text(it.to_string()))),
            (Facet::Lifted, self.lifted.filter(|&it| it).map(|it| text(it.to_string()))),
            (Facet::AttackScore, scores),
            (Facet::Status, self.status.map(|it| text(it.to_string()))),
            (Facet::Country, self.country.as_ref().map(|it| text(it.to_uppercase()))),
            (Facet::Class, self.class.clone().map(text)),
            (Facet::Rule, self.rule.map(|it| text(it.to_string()))),
            (Facet::Method, self.method.as_ref().map(|it| text(it.to_uppercase()))),
            (Facet::Host, self.host.as_deref().map(facet::host).map(exactly)),
            (Facet::Client, self.client.map(network)),
            (Facet::Target, self.target.as_ref().map(pattern)),
            (Facet::Path, self.path.as_ref().map(pattern)),
        ];
        all.into_iter().filter_map(|(facet, range)| Some(Condition(facet, range?))).collect()
    }

    /// Whether `event` is wanted.
    pub fn accepts(&self, event: &Event) -> bool {
        (self.conditions().iter())
            .all(|Condition(facet, range)| facet.values(event).iter().any(|it| range.contains(it)))
    }
}

fn network<'de, D: Deserializer<'de>>(input: D) -> Result<Option<IpNet>, D::Error> {
    let text = String::deserialize(input)?;
    let address = text.trim().parse().map(|it: IpAddr| it.to_canonical().into());
    let refusal = |_| Error::custom("expected an address, or a network such as 192.0.2.0/24");
    address.or_else(|_| text.trim().parse()).map(Some).map_err(refusal)
}

fn id<'de, D: Deserializer<'de>>(input: D) -> Result<Option<EventId>, D::Error> {
    String::deserialize(input)?.trim().parse().map(Some).map_err(Error::custom)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn each_condition_tells_events_apart() {
        let event = Event::example(EventId::new(1000, 1));
        let event = Event { host: Some("Shop.example:8443".to_owned()), ..event };
        let accepts = |name: &str, value: Value| {
            serde_json::from_value::<Filter>(json!({ name: value })).unwrap().accepts(&event)
        };
        for (name, met, missed) in [
            ("since", json!("1970-01-01T00:00:01Z"), json!("1970-01-01T00:00:01.0001Z")),
            ("until", json!("1970-01-01T00:00:01.0001Z"), json!("1970-01-01T00:00:01Z")),
            ("until", json!("9999-01-01T00:00:00Z"), json!("1900-01-01T00:00:00Z")),
            ("id", json!("0000000003E8000000000001"), json!("0000000003e8000000000002")),
            ("site", json!("shop"), json!("sho")),
            ("action", json!("blocked"), json!("detected")),
            ("cause", json!("rules"), json!("rate_limit")),
            ("client", json!("::ffff:192.0.2.7"), json!("192.0.2.8")),
            ("client", json!("192.0.2.1/29"), json!("192.0.2.0/30")),
            ("country", json!("at"), json!("DE")),
            ("rule", json!(949110), json!(9491)),
            ("class", json!("sqli"), json!("xss")),
            ("method", json!("get"), json!("POST")),
            ("host", json!("shop.EXAMPLE"), json!("example")),
            ("status", json!(403), json!(40)),
            ("path", json!("/search"), json!("/sea")),
            ("path", json!("/sea*"), json!("/search/*")),
            ("min_attack_score", json!(1), json!(2)),
            ("max_attack_score", json!(1), json!(0)),
            ("lifted", json!(false), json!(true)),
            ("target", json!("ARGS:*"), json!("TX:*")),
        ] {
            assert!(accepts(name, met.clone()), "{name}={met}");
            assert!(!accepts(name, missed.clone()), "{name}={missed}");
        }
    }
}
