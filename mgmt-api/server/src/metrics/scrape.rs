//! The values of all metrics at one moment.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

type Labels<'a> = &'a [(&'static str, &'a dyn Display)];

/// Takes samples in any order. Each name gets `weir_` before it, and a counter's `_total` after it.
#[derive(Debug, Default)]
pub struct Scrape(BTreeMap<&'static str, Family>);

#[derive(Debug)]
struct Family {
    help: &'static str,
    kind: MetricType,
    samples: BTreeMap<Vec<(&'static str, String)>, Value>,
}

#[derive(Debug)]
enum Value {
    Counter(u64),
    Gauge(f64),
    Histogram(f64, Vec<(f64, u64)>),
}

impl Scrape {
    pub fn counter(&mut self, name: &'static str, help: &'static str, labels: Labels, count: u64) {
        self.add(name, help, labels, Value::Counter(count));
    }

    pub fn gauge(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Labels,
        value: impl Into<f64>,
    ) {
        self.add(name, help, labels, Value::Gauge(value.into()));
    }

    /// `counts` are those of each bucket alone: one for each of the upper `bounds`, and one more.
    pub fn histogram(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: Labels,
        (bounds, counts, sum): (&[f64], &[u64], f64),
    ) {
        let buckets = bounds.iter().copied().chain([f64::INFINITY]).zip(counts.iter().copied());
        self.add(name, help, labels, Value::Histogram(sum, buckets.collect()));
    }

    fn add(&mut self, name: &'static str, help: &'static str, labels: Labels, value: Value) {
        let kind = match value {
            Value::Counter(_) => MetricType::Counter,
            Value::Gauge(_) => MetricType::Gauge,
            Value::Histogram(..) => MetricType::Histogram,
        };
        let family = self.0.entry(name).or_insert(Family { help, kind, samples: BTreeMap::new() });
        let labels = labels.iter().map(|&(name, value)| (name, value.to_string()));
        family.samples.insert(labels.collect(), value);
    }

    pub(super) fn into_text(self) -> Result<String, fmt::Error> {
        let (mut registry, mut text) = (Registry::with_prefix("weir"), String::new());
        registry.register_collector(Box::new(self));
        text::encode(&mut text, &registry).map(|()| text)
    }
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        for (name, family) in &self.0 {
            let mut out = out.encode_descriptor(name, family.help, None, family.kind)?;
            for (labels, value) in &family.samples {
                match labels.is_empty() {
                    true => value.encode(&mut out)?,
                    false => value.encode(&mut out.encode_family(labels)?)?,
                }
            }
        }
        Ok(())
    }
}

impl Value {
    fn encode(&self, out: &mut MetricEncoder) -> fmt::Result {
        match self {
            Self::Counter(count) => out.encode_counter::<NoLabelSet, _, u64>(count, None),
            Self::Gauge(value) => out.encode_gauge(value),
            Self::Histogram(sum, buckets) => {
                let count = buckets.iter().map(|(_, count)| count).sum();
                out.encode_histogram::<NoLabelSet>(*sum, count, buckets, None)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_grouped_and_their_labels_stay_text() {
        let mut scrape = Scrape::default();
        scrape.counter("a", "A", &[("site", &"\"}\n\\")], 1);
        scrape.histogram("b", "B", &[], (&[0.5], &[1, 2], 4.0));
        scrape.counter("a", "A", &[("site", &7)], 2);
        let expected = r#"# HELP weir_a A
# TYPE weir_a counter
weir_a_total{site="\"}\n\\"} 1
weir_a_total{site="7"} 2
# HELP weir_b B
# TYPE weir_b histogram
weir_b_sum 4.0
weir_b_count 3
weir_b_bucket{le="0.5"} 1
weir_b_bucket{le="+Inf"} 3
# EOF
"#;
        assert_eq!(scrape.into_text().unwrap(), expected);
    }
}
