//! Divides the learner's memory and time between sites, by their recent traffic.

/// This much is divided evenly, so that a quiet site has room to start from.
const EVEN_PART: f64 = 0.1;
/// A window with this many requests counts as much as all earlier ones. A quieter one counts in
/// proportion, so that a pause or a trickle takes no site's table away.
const FULL_WINDOW: f64 = 1000.0;

/// Each site's share. They add up to one.
pub struct Shares(Vec<f64>);

impl Shares {
    /// Even ones.
    pub fn new(sites: usize) -> Self {
        Self(vec![1.0 / sites as f64; sites])
    }

    /// Takes in each site's requests in a window.
    pub fn update(&mut self, requests: &[u64]) {
        let total: f64 = requests.iter().map(|&count| count as f64).sum();
        let weight = 0.5 * (total / FULL_WINDOW).min(1.0);
        for (share, &count) in self.0.iter_mut().zip(requests) {
            *share += weight * (count as f64 / total.max(1.0) - *share);
        }
    }

    /// In the order of the sites.
    pub fn iter(&self) -> impl Iterator<Item = f64> {
        let even = 1.0 / self.0.len() as f64;
        self.0.iter().map(move |share| share + EVEN_PART * (even - share))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn percent(shares: &Shares) -> Vec<f64> {
        shares.iter().map(|share| (share * 100.0).round()).collect()
    }

    #[test]
    fn shares_follow_the_traffic_and_outlast_a_pause() {
        let mut shares = Shares::new(5);
        (0..20).for_each(|_| shares.update(&[9000, 1000, 0, 0, 0]));
        assert_eq!(percent(&shares), [83.0, 11.0, 2.0, 2.0, 2.0]);
        (0..100).for_each(|_| shares.update(&[0; 5]));
        shares.update(&[0, 0, 0, 0, 3]);
        assert_eq!(percent(&shares), [83.0, 11.0, 2.0, 2.0, 2.0]);
    }

    #[test]
    fn one_site_has_everything() {
        let mut shares = Shares::new(1);
        shares.update(&[u64::MAX]);
        assert!(shares.iter().eq([1.0]));
    }
}
