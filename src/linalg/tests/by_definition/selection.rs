//! Selection, search and grouping against sorting and scanning.

use taufit_linalg::groups::Groups;
use taufit_linalg::hash::{stratified, uniform};
use taufit_linalg::search::ranks;
use taufit_linalg::select::{self, Weighted, from_key, key};

#[test]
fn weighted_selection_matches_sorting() {
    for count in [1, 5, 13, 200] {
        let item = |index| Weighted {
            key: (uniform(index as u64) * 1e9) as u64,
            weight: (1 + index * index % 7) as f64,
            index,
        };
        let mut sorted: Vec<Weighted> = (0..count).map(item).collect();
        sorted.sort_by_key(|item| item.key);
        let mut total = 0.0;
        for (rank, expected) in sorted.iter().enumerate() {
            total += expected.weight;
            let mut items: Vec<Weighted> = (0..count).map(item).collect();
            assert_eq!(select::weighted(&mut items, total), rank);
            assert_eq!(items[rank].index, expected.index);
            assert!(items[..rank].iter().all(|item| item.key <= expected.key));
        }
    }
}

#[test]
fn weighted_selection_takes_tied_keys_and_stops_at_the_last_item() {
    for keys in [1, 3] {
        let item = |index| Weighted { key: index as u64 % keys, weight: 1.0, index };
        for target in 1..=305 {
            let mut items: Vec<Weighted> = (0..300).map(item).collect();
            let rank = select::weighted(&mut items, target as f64);
            assert_eq!(rank, target.min(300) - 1);
            assert_eq!(items[rank].key, rank as u64 * keys / 300);
            assert!(items[..rank].iter().all(|item| item.key <= items[rank].key));
            assert!(items[rank..].iter().all(|item| item.key >= items[rank].key));
        }
    }
}

#[test]
fn a_quantile_is_an_order_statistic() {
    let shuffled = Vec::from_iter((0..20).map(|k| f64::from(k * 7 % 20)));
    let found = [0.0, 0.26, 0.5, 1.0].map(|share| select::quantile(&mut shuffled.clone(), share));
    assert_eq!(found, [0.0, 5.0, 10.0, 19.0]);
}

#[test]
fn keys_are_ordered_as_their_numbers_are() {
    let values = [f64::NEG_INFINITY, f64::MIN, -1.0, -5e-324, 0.0, 5e-324, 1.0, f64::INFINITY];
    assert!(values.map(key).is_sorted_by(|a, b| a < b));
    assert_eq!(values.map(key).map(from_key), values);
    assert_eq!(key(-0.0), key(0.0));
}

#[test]
fn ranks_count_the_values_before_each_query() {
    for len in 1..40 {
        let sorted = Vec::from_iter((0..len).map(|k| k / 3));
        let queries = [-1, 0, 1, 2, 5, len / 3 - 1, len / 3, len];
        let expected = queries.map(|query| sorted.iter().filter(|&&value| value <= query).count());
        assert_eq!(ranks(&sorted, &queries, |value, query| value <= query), expected);
    }
}

#[test]
fn groups_list_their_rows_in_order() {
    let codes = Vec::from_iter((0..100).map(|row| 2 * (uniform(row) * 5.0) as i64));
    let rows_of = |code| Vec::from_iter((0..100).filter(|&row| codes[row] == code));
    assert!(Groups::new(&codes).unwrap().iter().eq((0..9).map(rows_of)));
    assert!(Groups::new(&[0, -1]).is_err() && Groups::new(&[0, 2]).is_err());
}

#[test]
fn stratified_rows_are_distinct_and_in_range() {
    for (strata, rows) in [(1, 1), (7, 7), (7, 8), (33, 1000)] {
        let drawn = (0..strata).map(|stratum| stratified(stratum, strata, rows, 3));
        assert!(drawn.chain([rows]).is_sorted_by(|a, b| a < b));
    }
}
