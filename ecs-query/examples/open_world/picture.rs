//! The map as an SVG.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

use crate::game::Game;
use crate::map::CHUNK;

const PIXELS: u32 = 600;
const ON_DISK: RGBColor = RGBColor(228, 228, 228);
const IN_MEMORY: RGBColor = RGBColor(178, 210, 178);
const MOVING: RGBColor = RGBColor(84, 150, 110);
const VISIBLE: RGBColor = RGBColor(240, 150, 30);

pub(crate) fn draw(
    path: &Path,
    game: &Game,
    visible: &[u32],
    active: &[u32],
) -> Result<(), Box<dyn Error>> {
    let (map, mut svg) = (game.map, String::new());
    {
        let area = SVGBackend::with_string(&mut svg, (PIXELS, PIXELS + 30)).into_drawing_area();
        area.fill(&WHITE)?;
        let pixel = |cells: u32| (cells.min(map.side) * PIXELS / map.side) as i32;
        let square = |[x, y]: [u32; 2], width, colour: RGBColor| {
            let corners = [(pixel(x), pixel(y)), (pixel(x + width) - 1, pixel(y + width) - 1)];
            area.draw(&Rectangle::new(corners, colour.filled()))
        };
        for chunk in map.chunks() {
            let colour = if game.on_disk.contains(&chunk) { ON_DISK } else { IN_MEMORY };
            square(chunk.map(|along| along * CHUNK), CHUNK, colour)?;
        }
        active.iter().try_for_each(|&cell| square(map.corner(cell), 1, MOVING))?;
        visible.iter().try_for_each(|&cell| square(map.corner(cell), 1, VISIBLE))?;
        let route = (0..=200).map(|step| map.camera(f64::from(step) / 200.0).map(pixel).into());
        area.draw(&PathElement::new(route.collect::<Vec<(i32, i32)>>(), BLACK))?;

        let legend = [
            ("on disk", ON_DISK),
            ("in memory", IN_MEMORY),
            ("moving", MOVING),
            ("visible", VISIBLE),
        ];
        for (left, (name, colour)) in (10..).step_by(130).zip(legend) {
            let top = PIXELS as i32 + 8;
            area.draw(&Rectangle::new([(left, top), (left + 14, top + 14)], colour.filled()))?;
            area.draw(&Text::new(name, (left + 20, top + 1), ("sans-serif", 17)))?;
        }
        area.present()?;
    }
    std::fs::write(path, svg).map_err(|error| format!("{}: {error}", path.display()).into())
}
