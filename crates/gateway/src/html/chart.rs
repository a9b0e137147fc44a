//! Charts in SVG. Widths are percentages and text is never scaled, so they read as well on a phone.

use maud::{Markup, html};

use super::{Tone, count, table, visible};

/// The three decisions, in the order in which their values are given.
pub const DECISIONS: [Series; 3] = [("Approved", Tone::Good), ("Held", Tone::Warn), ("Denied", Tone::Bad)];

const HEIGHT: f64 = 160.0;
const MOST_LABELS: usize = 6;

/// The name and tone of one layer of a chart.
pub type Series = (&'static str, Tone);

/// A label, and a value for each series.
pub type Row = (String, Vec<u64>);

/// Stacked columns, with the same figures in a table for those who cannot see them.
pub fn columns(title: &str, series: &[Series], rows: &[Row]) -> Markup {
    let top = round_up(largest(rows));
    let height = |value: u64| HEIGHT * value as f64 / top as f64;
    let width = 100.0 / rows.len().max(1) as f64;
    let labelled = rows.len().div_ceil(MOST_LABELS);
    let headings: Vec<&str> = [title].into_iter().chain(series.iter().map(|(name, _)| *name)).collect();
    html! {
        (legend(series))
        div.columns {
            svg width="100%" height=(HEIGHT + 24.0) role="img" aria-label=(title) {
                @for tick in [0, top / 2, top] {
                    @let y = HEIGHT - height(tick);
                    line x1="0" x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y + 4.0) text-anchor="end" { (short(tick)) }
                }
                @for (index, (label, values)) in rows.iter().enumerate() {
                    @let left = width * index as f64;
                    g {
                        title { (label) ": " (describe(series, values)) }
                        rect.slot x=(percent(left)) width=(percent(width)) y="0" height=(HEIGHT) {}
                        @for (tone, below, value) in stacked(series, values) {
                            rect.(tone.class()) x=(percent(left + width * 0.14)) width=(percent(width * 0.72))
                                y=(format!("{:.1}", HEIGHT - height(below) - height(value).max(1.0)))
                                height=(format!("{:.1}", height(value).max(1.0))) {}
                        }
                    }
                    @if index % labelled == labelled / 2 {
                        text x=(percent(left + width / 2.0)) y=(HEIGHT + 18.0) text-anchor="middle" { (label) }
                    }
                }
            }
        }
        details.figures {
            summary { "Figures" }
            (table(title, &headings, html! {
                @for (label, values) in rows {
                    tr { th scope="row" { (visible(label)) } @for value in values { td { (count(*value)) } } }
                }
            }))
        }
    }
}

/// Stacked bars, one a row, each with its total. `link` may give the address behind a label.
pub fn bars(series: &[Series], rows: &[Row], link: impl Fn(&str) -> Option<String>) -> Markup {
    let top = largest(rows).max(1);
    let share = |value: u64| 100.0 * value as f64 / top as f64;
    html! {
        (legend(series))
        ul.bars {
            @for (label, values) in rows {
                @let description = describe(series, values);
                li {
                    @if let Some(address) = link(label) { a href=(address) { (visible(label)) } }
                    @else { span { (visible(label)) } }
                    b { (count(values.iter().sum())) }
                    svg width="100%" height="8" role="img" aria-label=(description) {
                        title { (description) }
                        @for (tone, before, value) in stacked(series, values) {
                            rect.(tone.class()) x=(percent(share(before))) width=(percent(share(value).max(0.4))) height="8" {}
                        }
                    }
                }
            }
        }
    }
}

fn legend(series: &[Series]) -> Markup {
    html! {
        @if series.len() > 1 { ul.legend { @for (name, tone) in series { li.(tone.class()) { (name) } } } }
    }
}

/// Each value that is not nought, with its tone and the sum of those before it.
fn stacked(series: &[Series], values: &[u64]) -> impl Iterator<Item = (Tone, u64, u64)> {
    let layers = series.iter().zip(values).filter(|(_, value)| **value > 0);
    layers.scan(0, |sum, ((_, tone), value)| Some((*tone, std::mem::replace(sum, *sum + value), *value)))
}

fn describe(series: &[Series], values: &[u64]) -> String {
    let part = |((name, _), value): (&Series, &u64)| format!("{} {}", count(*value), name.to_lowercase());
    series.iter().zip(values).map(part).collect::<Vec<_>>().join(", ")
}

fn largest(rows: &[Row]) -> u64 {
    rows.iter().map(|(_, values)| values.iter().sum()).max().unwrap_or(0)
}

/// The next round number whose half is round too.
fn round_up(value: u64) -> u64 {
    let unit = 10_u64.pow(value.max(1).ilog10());
    let steps = [2, 3, 4, 6, 8, 10].into_iter().map(|step| unit.saturating_mul(step));
    [unit].into_iter().chain(steps).find(|top| *top >= value && top % 2 == 0).unwrap_or(value)
}

fn short(value: u64) -> String {
    match value {
        ..1000 => value.to_string(),
        1000..1_000_000 => format!("{}k", value as f64 / 1e3),
        _ => format!("{}M", value as f64 / 1e6),
    }
}

fn percent(share: f64) -> String {
    format!("{share:.2}%")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_axis_ends_at_a_round_number_above_the_tallest_column() {
        assert_eq!([0, 1, 3, 10, 11, 250, 999, 6001].map(round_up), [2, 2, 4, 10, 20, 300, 1000, 8000]);
    }

    #[test]
    fn a_chart_of_nothing_has_only_finite_numbers() {
        for rows in [Vec::new(), vec![("a".to_owned(), vec![0, 0, 0])]] {
            let both = columns("t", &DECISIONS, &rows).0 + &bars(&DECISIONS, &rows, |_| None).0;
            assert!(!both.contains("NaN") && !both.contains("inf"), "{both}");
        }
    }
}
