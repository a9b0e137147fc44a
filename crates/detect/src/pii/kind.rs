//! The kinds of personal data, and sets of them.

use serde::{Deserialize, Serialize};

/// A kind of personal data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// An e-mail address.
    Email,
    /// A phone number, international or national.
    Phone,
    /// A payment card's number or security code.
    Card,
    /// An international bank account number.
    Iban,
    /// A domestic account, routing number or sort code.
    BankAccount,
    /// An IPv4 or IPv6 address.
    IpAddress,
    /// A number that a state gives to a person: social security, tax, passport, driving licence.
    NationalId,
    /// A date of birth.
    BirthDate,
    /// A password, PIN, API key or token.
    Credential,
    /// A private key.
    PrivateKey,
    /// A person's name.
    Name,
    /// A street address.
    Address,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Kind; 12] = [
        Kind::Email,
        Kind::Phone,
        Kind::Card,
        Kind::Iban,
        Kind::BankAccount,
        Kind::IpAddress,
        Kind::NationalId,
        Kind::BirthDate,
        Kind::Credential,
        Kind::PrivateKey,
        Kind::Name,
        Kind::Address,
    ];

    /// The name used in policies and output.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Email => "email",
            Kind::Phone => "phone",
            Kind::Card => "card",
            Kind::Iban => "iban",
            Kind::BankAccount => "bank_account",
            Kind::IpAddress => "ip_address",
            Kind::NationalId => "national_id",
            Kind::BirthDate => "birth_date",
            Kind::Credential => "credential",
            Kind::PrivateKey => "private_key",
            Kind::Name => "name",
            Kind::Address => "address",
        }
    }
}

/// A set of kinds; empty by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kinds(u16);

impl Kinds {
    /// Every kind.
    pub const ALL: Kinds = Kinds((1 << Kind::ALL.len()) - 1);
    /// No kind.
    pub const NONE: Kinds = Kinds(0);

    /// Whether `kind` is in the set.
    pub const fn contains(self, kind: Kind) -> bool {
        self.0 & (1 << kind as u16) != 0
    }

    /// The set with `kind` added.
    #[must_use]
    pub const fn with(self, kind: Kind) -> Kinds {
        Kinds(self.0 | (1 << kind as u16))
    }

    /// Whether the set holds nothing.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl FromIterator<Kind> for Kinds {
    fn from_iter<I: IntoIterator<Item = Kind>>(kinds: I) -> Self {
        kinds.into_iter().fold(Kinds::NONE, Kinds::with)
    }
}
