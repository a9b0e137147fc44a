//! The log's chains: taking one to append to, checking them against each other and the head, and signing.
//!
//! Writers that run at once append to different chains. Each checkpoint states the size of all, so a chain
//! cannot be dropped or cut short unless all are rolled back together, and that the head shows.

use jiff::Timestamp;

use super::Transaction;
use super::sql::{Access, CHAINS, Sql};
use crate::files::Files;
use crate::log::checkpoint::{Checkpoint, Signer};
use crate::log::record::place;
use crate::log::tree::Tree;
use crate::secrets::Secrets;
use crate::{Error, head};

/// Notes that a connection has lately signed or verified, which need not be verified again.
pub(super) type Trusted = Vec<(String, Checkpoint)>;

/// A row of the table `chains`, whose signature is good.
pub(crate) struct Chain {
    pub(crate) note: String,
    pub(crate) checkpoint: Checkpoint,
    pub(crate) tree: Tree,
    /// In seconds.
    pub(crate) signed_at: i64,
}

/// All chains, in order, and the head as it stood just before they were read.
pub(crate) struct Chains {
    pub(crate) all: Vec<Chain>,
    /// It is absent on a new node, and void if it is from before a recovery.
    pub(crate) head: Option<Checkpoint>,
    /// Why the store is not where it was signed to be, and the head's text.
    loss: Option<(Error, String)>,
}

/// The chain that a transaction appends to.
pub(crate) struct Claimed {
    pub(super) number: u64,
    pub(super) tree: Tree,
    others: Vec<Chain>,
    recovered: u64,
    signed_at: i64,
    /// In a recovery: the head that the store fell short of.
    pub(crate) abandoned_head: Option<String>,
    /// In a rotation: the key that takes over.
    pub(crate) successor: Option<Signer>,
}

impl Transaction<'_> {
    /// The chains, if they agree with each other and the head. A reader calls this before any other query: the
    /// head follows the database, so it can then only be older than the reader's view.
    pub(crate) fn sound_chains(&mut self) -> Result<Chains, Error> {
        let mut chains = self.chains()?;
        chains.loss.take().map_or(Ok(chains), |(error, _)| Err(error))
    }

    /// Appending to a store that has fallen behind would sign a second history, and hide the loss.
    pub(crate) fn chain(&mut self) -> Result<&mut Claimed, Error> {
        let claimed = self.chain.take().map_or_else(|| self.claim(), Ok)?;
        Ok(self.chain.insert(claimed))
    }

    /// Signs the claimed chain, and returns the note. A recovery or a new key changes the others' notes too.
    pub(super) fn sign_chain(&mut self) -> Result<String, Error> {
        let Claimed { number, tree, others, recovered, successor, .. } =
            self.chain.take().ok_or_else(altered)?;
        let trees =
            || others.iter().map(|chain| (chain.checkpoint.chain, &chain.tree)).chain([(number, &tree)]);
        let count = trees().map(|(chain, _)| chain + 1).max().filter(|count| *count > 1).unwrap_or(0);
        let size = |wanted| trees().find(|(chain, _)| *chain == wanted).map_or(0, |(_, tree)| tree.size());
        let sizes: Vec<u64> = (0..count).map(size).collect();
        let signs_all = successor.is_some() || self.access == Access::Recovery;
        let mut note = String::new();
        for (chain, tree) in trees().filter(|(chain, _)| signs_all || *chain == number) {
            let checkpoint = Checkpoint { sizes: sizes.clone(), recovered, ..Checkpoint::of(chain, tree) };
            note = checkpoint.sign(successor.as_ref().unwrap_or(&self.secrets.signer));
            self.sql.insert(
                &CHAINS,
                "(chain) DO UPDATE SET checkpoint = excluded.checkpoint, subtrees = excluded.subtrees, signed_at = excluded.signed_at",
                &[chain.into(), (&note).into(), tree.as_bytes().into(), Timestamp::now().as_second().into()],
            )?;
            self.trusted.extend(successor.is_none().then(|| (note.clone(), checkpoint)));
        }
        Ok(note)
    }

    fn claim(&mut self) -> Result<Claimed, Error> {
        let number = self.sql.claim_chain()?;
        let Chains { all: mut others, head, loss } = self.chains()?;
        let mut recovered = others.iter().map(|chain| chain.checkpoint.recovered).max().unwrap_or(0);
        let abandoned_head = match loss {
            Some((_, text)) if self.access == Access::Recovery => {
                let last = head.as_ref().map_or(0, |head| head.recovered).max(recovered);
                recovered = Timestamp::now().as_millisecond().unsigned_abs().max(last + 1);
                Some(text)
            }
            Some((error, _)) => return Err(error),
            None => None,
        };
        if let Some(first) = others.first().filter(|_| head.is_none() && abandoned_head.is_none()) {
            head::start(&self.files.head, &first.note)?;
        }
        let own = others.extract_if(.., |chain| chain.checkpoint.chain == number).next();
        let (tree, signed_at) = own.map(|chain| (chain.tree, chain.signed_at)).unwrap_or_default();
        Ok(Claimed { number, tree, others, recovered, signed_at, abandoned_head, successor: None })
    }

    fn chains(&mut self) -> Result<Chains, Error> {
        let head_text = head::read(&self.files.head);
        let (known, key) = (std::mem::take(self.trusted), &self.secrets.signer.public);
        let recall = |note: &str| known.iter().find(|(known, _)| known == note).map(|(_, said)| said.clone());
        let all = self.sql.rows(
            "SELECT chain, checkpoint, subtrees, signed_at FROM chains ORDER BY chain",
            &[],
            |row| {
                let (number, note) = (row.int(0)?, row.text(1)?);
                let said =
                    recall(note).filter(|_| key.is_named_in(note)).or_else(|| Checkpoint::verify(note, key));
                let checkpoint =
                    said.filter(|said| said.chain == number && said.export.is_none()).ok_or_else(altered)?;
                let tree = Tree::from_bytes(checkpoint.size, row.bytes(2)?)
                    .filter(|tree| tree.root() == checkpoint.root);
                Ok(Chain {
                    note: note.to_owned(),
                    checkpoint,
                    tree: tree.ok_or_else(altered)?,
                    signed_at: row.signed(3)?,
                })
            },
        )?;
        self.trusted.extend(all.iter().map(|chain| (chain.note.clone(), chain.checkpoint.clone())));

        let (text, unreadable) =
            head_text.map_or_else(|error| (String::new(), Some(error)), |text| (text, None));
        let same = all.iter().find(|chain| chain.note == text).map(|chain| chain.checkpoint.clone());
        let head = same
            .or_else(|| recall(&text))
            .or_else(|| self.secrets.public_keys().find_map(|key| Checkpoint::verify(&text, key)));
        self.trusted.extend(head.clone().map(|head| (text.clone(), head)));
        let recovered = all.iter().map(|chain| chain.checkpoint.recovered).max().ok_or_else(altered)?;
        let flaw = match &head {
            None if !text.is_empty() => Some("the signed head is not signed by this store's key".to_owned()),
            None if !self.sql.is_server() => {
                Some(format!("the signed head {} is gone", self.files.head.display()))
            }
            _ => None,
        };
        let head = head.filter(|head| head.recovered >= recovered);
        let mut signed = all.iter().map(|chain| &chain.checkpoint).chain(&head);
        let loss = unreadable
            .or(flaw.map(Error::RolledBack))
            .or_else(|| signed.find_map(|said| shortfall(&all, said, recovered)));
        Ok(Chains { all, head, loss: loss.map(|error| (error, text)) })
    }
}

impl Claimed {
    pub(super) fn next_place(&self) -> u64 {
        place(self.number, self.tree.size() + 1)
    }

    pub(super) fn starts_minute(&self) -> bool {
        self.signed_at / 60 != Timestamp::now().as_second() / 60
    }
}

/// Signs the empty log. The key and the head are on disk before the database counts as set up.
pub(crate) fn start_log(sql: &dyn Sql, files: &Files) -> Result<(), Error> {
    let note = Checkpoint::of(0, &Tree::default()).sign(&Secrets::new(&files.read_or_make_keys()?)?.signer);
    head::start(&files.head, &note)?;
    sql.insert(&CHAINS, "", &[0_u64.into(), (&note).into(), (&[0_u8; 0]).into(), 0_u64.into()])
}

pub(crate) fn altered() -> Error {
    Error::Tampered("the log's checkpoint was altered, or the key is another store's".into())
}

pub(crate) fn rolled_back(chain: u64, found: u64, signed: u64) -> Error {
    Error::RolledBack(match (chain, found) {
        (0, _) => format!(
            "the store was rolled back: its {found} records do not include the {signed} that were signed"
        ),
        (_, 0) => format!("chain {chain} of the log is missing: {signed} records of it were signed"),
        _ => format!(
            "chain {chain} was rolled back: its {found} records do not include the {signed} that were signed"
        ),
    })
}

/// How the chains fall short of what a checkpoint says, if they do.
fn shortfall(all: &[Chain], said: &Checkpoint, recovered: u64) -> Option<Error> {
    if said.recovered != recovered {
        return Some(Error::RolledBack("the store was rolled back to before a recovery".into()));
    }
    said.known_sizes().find_map(|(number, signed)| {
        let found = all.iter().map(|chain| &chain.checkpoint).find(|found| found.chain == number);
        let size = found.map_or(0, |found| found.size);
        let differs =
            number == said.chain && size == said.size && found.is_some_and(|found| found.root != said.root);
        (size < signed || differs).then(|| rolled_back(number, size, signed))
    })
}
