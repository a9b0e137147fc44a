//! Finding the records that pass a filter, through the index, with the chains merged by time.

use std::collections::VecDeque;
use std::ops::Range;

use super::Transaction;
use super::records::{self, PAGE, Raw, block_of};
use super::sql::Value;
use crate::log::checkpoint::Checkpoint;
use crate::log::index::{self, BLOCK, Summary, Term};
use crate::log::record::place;
use crate::{Error, Filter, Header};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Order {
    OldestFirst,
    NewestFirst,
}

pub(crate) struct Scan<'a> {
    query: Query<'a>,
    lanes: Vec<Lane>,
}

struct Query<'a> {
    transaction: &'a Transaction<'a>,
    filter: &'a Filter,
    terms: Vec<Term>,
    order: Order,
}

/// The search of one chain. Places pass from each member to the next.
struct Lane {
    /// Where the block that is not yet full starts.
    open_block: u64,
    unsearched: Range<u64>,
    candidates: VecDeque<u64>,
    found: VecDeque<(Header, Raw)>,
}

impl<'a> Scan<'a> {
    /// `narrow` gets the number and the places of each chain, and returns those to search.
    pub(crate) fn new(
        transaction: &'a Transaction<'a>,
        filter: &'a Filter,
        order: Order,
        narrow: impl Fn(u64, Range<u64>) -> Range<u64>,
    ) -> Result<Self, Error> {
        let lanes =
            transaction.sql.rows("SELECT chain, checkpoint FROM chains ORDER BY chain", &[], |row| {
                let (chain, said) =
                    (row.int(0)?, Checkpoint::read(row.text(1)?).ok_or_else(super::chains::altered)?);
                let end = place(chain, said.size).saturating_add(1);
                let unsearched = narrow(chain, place(chain, 1)..end);
                Ok(Lane {
                    open_block: block_of(end),
                    unsearched,
                    candidates: VecDeque::new(),
                    found: VecDeque::new(),
                })
            })?;
        let terms = index::terms_wanted(filter, transaction.secrets);
        Ok(Self { query: Query { transaction, filter, terms, order }, lanes })
    }

    pub(crate) fn next(&mut self) -> Result<Option<(Header, Raw)>, Error> {
        self.lanes.iter_mut().try_for_each(|lane| lane.fill(&self.query))?;
        let ready = self.lanes.iter_mut().filter(|lane| !lane.found.is_empty());
        let time = |lane: &&mut Lane| lane.found.front().map(|(header, _)| header.time);
        let lane = if self.query.order == Order::OldestFirst {
            ready.min_by_key(time)
        } else {
            ready.max_by_key(time)
        };
        let Some((header, raw)) = lane.and_then(|lane| lane.found.pop_front()) else { return Ok(None) };
        Ok(Some((header, self.query.transaction.complete(raw)?)))
    }

    /// The place of the next record in each chain that has one.
    pub(crate) fn upcoming(&mut self) -> Result<Vec<u64>, Error> {
        self.lanes.iter_mut().try_for_each(|lane| lane.fill(&self.query))?;
        Ok(self.lanes.iter().filter_map(|lane| Some(lane.found.front()?.1.place)).collect())
    }
}

impl Lane {
    fn fill(&mut self, query: &Query<'_>) -> Result<(), Error> {
        while self.found.is_empty() {
            if !self.candidates.is_empty() {
                self.read_candidates(query)?;
            } else if self.unsearched.is_empty() {
                break;
            } else {
                self.search_a_block(query)?;
            }
        }
        Ok(())
    }

    fn read_candidates(
        &mut self,
        &Query { transaction, filter, order, .. }: &Query<'_>,
    ) -> Result<(), Error> {
        let count = filter
            .limit
            .map_or(PAGE, |limit| limit.saturating_add(1).clamp(32, PAGE))
            .min(self.candidates.len());
        let mut places: Vec<u64> = self.candidates.drain(..count).collect();
        places.sort_unstable();
        let records = match places.as_slice() {
            [first, .., last] if last - first < count as u64 => {
                transaction.page_of_records(*first..=*last, filter.with_detail)?
            }
            _ => transaction.records_at(&places, filter.with_detail)?,
        };
        for raw in records {
            let header = serde_json::from_str(&raw.header)?;
            if filter.passes(&header, &raw)? {
                match order {
                    Order::OldestFirst => self.found.push_back((header, raw)),
                    Order::NewestFirst => self.found.push_front((header, raw)),
                }
            }
        }
        Ok(())
    }

    /// Takes the next block that can hold a match, and makes candidates of its records that can.
    fn search_a_block(&mut self, query: &Query<'_>) -> Result<(), Error> {
        let (Range { start, end }, is_forward) = (self.unsearched.clone(), query.order == Order::OldestFirst);
        let mut block = block_of(if is_forward { start } else { end - 1 });
        let is_timed = query.filter.since.or(query.filter.until).is_some();
        let offsets = if query.terms.is_empty() && (!is_timed || block == self.open_block) {
            (0..BLOCK).collect()
        } else if block == self.open_block {
            Summary::of(&records::block_members(query.transaction.sql, block)?).matching(&query.terms)
        } else if let Some((first, summary)) = query.next_summary(block_of(start), end - 1)? {
            block = first;
            summary.matching(&query.terms)
        } else {
            self.unsearched = if is_forward { self.open_block.max(start)..end } else { 0..0 };
            return Ok(());
        };
        self.candidates = offsets
            .into_iter()
            .map(|offset| block + offset)
            .filter(|place| (start..end).contains(place))
            .collect();
        if !is_forward {
            self.candidates.make_contiguous().reverse();
        }
        self.unsearched = if is_forward { block + BLOCK..end } else { start..block };
        Ok(())
    }
}

impl Query<'_> {
    fn next_summary(&self, first: u64, last: u64) -> Result<Option<(u64, Summary)>, Error> {
        let mut condition = "first_place BETWEEN ?1 AND ?2 AND latest >= ?3 AND earliest <= ?4".to_owned();
        condition
            .extend((5..).zip(&self.terms).map(|(number, _)| format!(" AND instr(terms, ?{number}) > 0")));
        condition += if self.order == Order::OldestFirst {
            " ORDER BY first_place"
        } else {
            " ORDER BY first_place DESC"
        };
        let since = self.filter.since.map_or(i64::MIN, |time| time.as_microsecond());
        let until = self.filter.until.map_or(i64::MAX, |time| time.as_microsecond());
        let mut values: Vec<Value<'_>> = vec![first.into(), last.into(), since.into(), until.into()];
        values.extend(self.terms.iter().map(Value::from));
        records::summary_where(self.transaction.sql, &condition, &values)
    }
}
