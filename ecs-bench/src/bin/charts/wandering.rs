//! The chart of the wandering world: a whole frame of each library, in each of four conditions.

use std::path::Path;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::contest::{Contest, PEERS, is_clustered, show};
use crate::{OURS, OURS_KEPT, Outcome, THEIRS};

/// The workload of each column of panels, and its caption.
const CAMERAS: [(&str, &str); 2] =
    [("wander_moving", "New cell every frame"), ("wander_resting", "New cell 1 frame in 16")];
/// The end of the units of each row of panels.
const CACHES: [&str; 2] = ["warm", "cold"];

/// Pixels from the top of one bar to the top of the next.
const PITCH: i32 = 21;
/// Pixels for the names, left of the bars.
const NAME_WIDTH: i32 = 148;
/// Pixels of the longest bar in a row of panels.
const REACH: f64 = 165.0;

/// One library's frame, in nanoseconds.
#[derive(Debug, PartialEq)]
struct Bar {
    name: String,
    colour: RGBColor,
    frame: f64,
    /// The part of the frame that changes the world.
    step: f64,
}

/// Our two ways, and the way of each peer whose frame is the fastest.
fn bars(contests: &[&Contest<'_>], workload: &str, caches: &str) -> Vec<Bar> {
    let find = |per: &str| {
        let unit = format!("ns/{per}, {caches}");
        contests.iter().find(|c| c.first().workload == workload && c.first().unit == unit)
    };
    let Some((frames, steps)) = find("frame").zip(find("step")) else { return Vec::new() };
    let bar = |name: Option<&str>, colour, is_wanted: &dyn Fn(&str) -> bool| {
        let (engine, frame) = frames.best(is_wanted)?;
        let step = steps.best(|other| other == engine)?.1.min(frame);
        Some(Bar { name: name.unwrap_or(engine).to_owned(), colour, frame, step })
    };
    let ours = [
        bar(Some("ecs-query, clusters"), OURS_KEPT, &is_clustered),
        bar(Some("ecs-query, plain"), OURS, &|engine| engine == "ecs"),
    ];
    let theirs = PEERS.map(|peer| bar(None, THEIRS, &|engine| engine.starts_with(peer)));
    ours.into_iter().chain(theirs).flatten().collect()
}

/// Draws one condition. A bar of `longest` nanoseconds takes the whole width.
fn panel(
    area: &DrawingArea<SVGBackend<'_>, Shift>,
    caption: &str,
    bars: &[Bar],
    longest: f64,
) -> Outcome {
    area.draw(&Text::new(caption, (14, 6), ("sans-serif", 16, FontStyle::Bold)))?;
    let end = |ns: f64| NAME_WIDTH + (ns / longest * REACH).round() as i32;
    for (row, bar) in (0..).zip(bars) {
        let (top, bottom) = (30 + row * PITCH, 26 + (row + 1) * PITCH);
        let (split, tip) = (end(bar.frame - bar.step), end(bar.frame));
        area.draw(&Text::new(bar.name.as_str(), (14, top + 3), ("sans-serif", 16)))?;
        area.draw(&Rectangle::new([(NAME_WIDTH, top), (split, bottom)], bar.colour.filled()))?;
        area.draw(&Rectangle::new([(split, top), (tip, bottom)], bar.colour.mix(0.4).filled()))?;
        area.draw(&Text::new(show(bar.frame, "ns"), (tip + 6, top + 3), ("sans-serif", 16)))?;
    }
    Ok(())
}

/// Draws the largest world among the contests. Panels side by side have the same scale.
pub(crate) fn draw(path: &Path, contests: &[&Contest<'_>]) -> Outcome {
    let Some(largest) = contests.iter().max_by_key(|c| c.first().size) else { return Ok(()) };
    let mut contests = contests.to_vec();
    contests.retain(|c| c.first().size == largest.first().size);

    let area = SVGBackend::new(path, (780, 400)).into_drawing_area();
    area.fill(&WHITE)?;
    let (heading, body) = area.split_vertically(64);
    let title = format!("A frame with {} entities and 100 cameras", largest.size_label());
    let key = "Shorter is faster. Dark: drawing the views. Light: moving, despawning and spawning.";
    heading.draw(&Text::new(title, (14, 12), ("sans-serif", 22)))?;
    heading.draw(&Text::new(key, (14, 40), ("sans-serif", 16)))?;
    for (row, caches) in body.split_evenly((2, 1)).iter().zip(CACHES) {
        let panels = CAMERAS.map(|(workload, name)| (name, bars(&contests, workload, caches)));
        let longest = panels.iter().flat_map(|p| &p.1).map(|bar| bar.frame).fold(0.0, f64::max);
        for (area, (name, bars)) in row.split_evenly((1, 2)).iter().zip(&panels) {
            if !bars.is_empty() {
                panel(area, &format!("{name}, {caches} caches"), bars, longest)?;
            }
        }
    }
    Ok(area.present()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::contest::{Record, contests};

    #[test]
    fn a_peer_shows_the_step_of_the_way_with_its_fastest_frame() {
        let records = [
            ("flecs", "ns/step, warm", 1.0),
            ("flecs", "ns/frame, warm", 9.0),
            ("flecs/raw", "ns/step, warm", 2.0),
            ("flecs/raw", "ns/frame, warm", 5.0),
        ]
        .map(|(engine, unit, median)| Record {
            workload: "wander_moving".into(),
            size: 1,
            engine: engine.into(),
            unit: unit.into(),
            median: Some(median),
        });
        let contests = contests(&records);
        let found = bars(&contests.iter().collect::<Vec<_>>(), "wander_moving", "warm");
        assert_eq!(
            found,
            [Bar { name: "flecs/raw".into(), colour: THEIRS, frame: 5.0, step: 2.0 }]
        );
    }
}
