use std::collections::BTreeMap;
use std::sync::Barrier;

use clawherd::api::registry::*;
use clawherd::api::{ErrorCode, ListQueue};
use serde_json::json;

use crate::support::*;

#[test]
fn of_sixteen_racing_writers_one_wins() {
    let world = World::new();
    let mut revision = None;
    for round in 0..10 {
        let gate = Barrier::new(16);
        let race = |writer| {
            gate.wait();
            world.call(Command::compare_and_put(format!("{round}-{writer}"), "prize", revision, json!(writer)))
        };
        let results: Vec<_> = std::thread::scope(|scope| {
            let writers: Vec<_> = (0..16).map(|writer| scope.spawn(move || race(writer))).collect();
            writers.into_iter().map(|writer| writer.join().unwrap()).collect()
        });
        let row = world.call(Observe { key: "prize".into() }).unwrap();
        for (writer, result) in results.into_iter().enumerate() {
            let won = Applied::Committed { revision: row.revision };
            let lost = Applied::Conflict { key: "prize".into(), current: Some(row.clone()) };
            assert_eq!(result, if row.value == json!(writer) { won } else { lost });
        }
        revision = Some(row.revision);
    }
}

#[test]
fn random_commands_match_a_model_through_crashes_and_restarts() {
    const KEYS: [&str; 6] = ["a", "a/1", "a/2", "a/\u{10ffff}", "a0", "b%"];
    for seed in 0..4 {
        let (mut world, mut random) = (
            World::with("supervision.backoff_cap = '1ms'\nsupervision.poison_after = 99"),
            fastrand::Rng::with_seed(seed),
        );
        let (mut rows, mut revision, mut items) = (BTreeMap::<String, Entry>::new(), 0, 0);
        let mut applied: Vec<(Command, Applied)> = Vec::new();
        for step in 0..150 {
            let mut key = || random.choice(KEYS).unwrap().to_owned();
            let (first, second, third) = (key(), key(), key());
            match random.u8(..16) {
                0 => world.crash("registry", "", 1),
                1 => world.crash("store", "", 1),
                2 => world.restart(),
                3 if !applied.is_empty() => {
                    let (command, answer) = random.choice(&applied).unwrap().clone();
                    assert_eq!(world.call(command), answer, "seed {seed}: a repeat gets the first answer");
                }
                4 => assert_eq!(world.call(Observe { key: first.clone() }).as_ref(), rows.get(&first)),
                5 | 6 => {
                    let range = Range {
                        prefix: first[..random.usize(..=1)].into(),
                        after: random.bool().then_some(second),
                        limit: random.u32(1..5),
                    };
                    let within = |key: &String| key.starts_with(&range.prefix) && Some(key) > range.after.as_ref();
                    let expected = rows.values().filter(|row| within(&row.key)).take(range.limit as usize);
                    assert_eq!(world.call(range.clone()), Vec::from_iter(expected.cloned()), "seed {seed}: {range:?}");
                }
                _ => {
                    let current = rows.get(&first).cloned();
                    let actual = current.as_ref().map(|row| row.revision);
                    let expected =
                        if random.u8(..4) == 0 { random.choice([None, Some(revision)]).unwrap() } else { actual };
                    let id = format!("command {step}");
                    let command = Command {
                        expect: vec![Expect { key: first.clone(), revision: expected }],
                        writes: vec![
                            Write::Delete { key: third.clone() },
                            Write::Put { key: second.clone(), value: json!(step) },
                        ],
                        enqueue: vec![NewItem {
                            queue: "toy".into(),
                            key: id.clone(),
                            lane: None,
                            payload: id.clone(),
                        }],
                        id,
                    };
                    let answer = world.call(command.clone());
                    if expected != actual {
                        assert_eq!(answer, Applied::Conflict { key: first, current }, "seed {seed}");
                        continue;
                    }
                    (revision, items) = (revision + 1, items + 1);
                    assert_eq!(answer, Applied::Committed { revision }, "seed {seed}");
                    rows.remove(&third);
                    rows.insert(second.clone(), Entry { key: second, revision, value: json!(step) });
                    applied.push((command, answer));
                }
            }
        }
        assert_eq!(
            world.call(ListQueue::default()).items.len(),
            items,
            "items commit with their command or not at all"
        );
    }
}

#[test]
fn a_command_whose_item_is_refused_writes_nothing() {
    let world = World::with("store.quota = '1 KiB'");
    let item = NewItem { queue: "toy".into(), key: "k".into(), lane: None, payload: "x".repeat(2000) };
    let command = Command { enqueue: vec![item], ..Command::compare_and_put("1", "row", None, json!(1)) };
    assert_eq!(world.try_call(command).unwrap_err().code, ErrorCode::Overloaded);
    assert_eq!(world.call(Observe { key: "row".into() }), None);
}

#[test]
fn a_command_past_a_limit_is_refused() {
    let world = World::new();
    let deep = (0..200).fold(json!(0), |inner, _| json!([inner]));
    for (key, value, limit) in
        [("k", deep, "nests"), ("k", json!("x".repeat(2 << 20)), "at most"), ("", json!(1), "1 to")]
    {
        let error = world.try_call(Command::compare_and_put("1", key, None, value)).unwrap_err();
        assert!(error.code == ErrorCode::Invalid && error.message.contains(limit), "{error}");
    }
}
