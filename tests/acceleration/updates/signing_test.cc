// What an app that names keys accepts, at download and from its state folder.

#include "configuration/signing/signature.h"
#include "configuration/signing/signer.h"
#include "tests/acceleration/updates/fixture.h"

namespace gearbox::testing {
namespace {

using signing::PrivateKey;

Settings Signed(const Settings& policy, const std::vector<PrivateKey>& keys) {
  return Settings::FromFlatBuffer(signing::Sign(policy, keys).value()).value();
}

class Signing : public App {
 protected:
  Signing() { Trust({old_}); }

  void Trust(const std::vector<PrivateKey>& keys) {
    std::vector<std::string> texts;
    texts.reserve(keys.size());
    for (const PrivateKey& key : keys) texts.push_back(signing::ToPem(signing::PublicKeyOf(key)));
    options_.updates.verify = RequireSignature(texts);
  }

  const PrivateKey old_ = signing::GenerateKey().value();
  const PrivateKey new_ = signing::GenerateKey().value();
};

TEST_F(Signing, OnlyATrustedKeyCanUpdate) {
  for (const auto& [update, reason] :
       {std::pair(Revision(1), "is not signed"), std::pair(Settings(), "is not signed"),
        std::pair(Signed(Revision(1), {new_}), "not signed by a trusted key, but by MCow")}) {
    EXPECT_THAT(Store(update), IsRefused(reason));
    EXPECT_THAT(Replace(update), IsRefused(reason));
  }
  EXPECT_EQ(InUse(), "shipped");
  EXPECT_EQ(Store(Signed(Revision(1), {old_})), absl::OkStatus());
  EXPECT_EQ(InUse(), "r1");
  EXPECT_THAT(Open()->record().warnings, IsEmpty());
}

TEST_F(Signing, ASignatureDoesNotWidenWhatAnUpdateMayLoad) {
  const Settings update = RevisionWith(1, {"{name: 'a', external: {path: 'libother.so'}}"});
  EXPECT_THAT(Store(Signed(update, {old_})), IsRefused("not among the libraries"));
}

TEST_F(Signing, NoByteCanChangeAndNoneCanBeCutOrAdded) {
  const std::string file = signing::Sign(Revision(1), {old_}).value();
  const auto check = [&](const std::string& bytes) {
    const absl::StatusOr<Settings> update = Settings::FromFlatBuffer(bytes);
    return update.ok() ? options_.updates.verify(*update) : update.status();
  };
  ASSERT_EQ(check(file), absl::OkStatus());
  for (size_t at = 0; at < file.size(); ++at) {
    std::string changed = file;
    changed[at] = static_cast<char>(changed[at] ^ (1 << (at % 8)));
    EXPECT_FALSE(check(changed).ok()) << at;
    EXPECT_FALSE(check(file.substr(0, at)).ok()) << at;
  }
  EXPECT_FALSE(check(file + '\0').ok());
  std::string renamed = file;
  renamed[renamed.find("r1")] = 'R';
  EXPECT_THAT(check(renamed), IsRefused("changed after it was signed"));
  EXPECT_THAT(signing::Sign(*Settings::FromFlatBuffer(renamed), {new_}).status(),
              IsRefused("changed after it was last signed"));
  std::string many = file;
  for (int i = 0; i < 16; ++i) many += file.substr(Revision(1).flatbuffer().size());
  EXPECT_THAT(check(many), IsRefused("limit of 16 signatures"));
}

TEST_F(Signing, WhatIsInTheStateFolderNeedsASignatureTooOrHasNoSay) {
  ASSERT_EQ(Replace(Signed(Revision(1), {old_})), absl::OkStatus());
  options_.updates.verify = nullptr;
  ASSERT_EQ(Replace(Revision(1000)), absl::OkStatus());
  ASSERT_EQ(Store(Revision(1001)), absl::OkStatus());
  Trust({old_});
  EXPECT_EQ(InUse(), "r1");
  EXPECT_THAT(Open()->record().warnings, ElementsAre(HasSubstr("is not signed")));
  EXPECT_EQ(Store(Signed(Revision(2), {old_})), absl::OkStatus());
  EXPECT_EQ(InUse(), "r2");
}

TEST_F(Signing, KeysRotate) {
  ASSERT_EQ(Store(Signed(Signed(Revision(1), {old_}), {new_})), absl::OkStatus());
  for (const std::vector<PrivateKey>& keys : {std::vector{old_}, {old_, new_}, {new_}}) {
    Trust(keys);
    EXPECT_EQ(InUse(), "r1");
  }
  // What a leaked key has signed goes with that key, however high its revision.
  Trust({old_, new_});
  ASSERT_EQ(Store(Signed(Revision(1000), {old_})), absl::OkStatus());
  ASSERT_EQ(InUse(), "r1000");
  Trust({new_});
  EXPECT_EQ(InUse(), "r1");
  EXPECT_EQ(Store(Signed(Revision(2), {new_})), absl::OkStatus());
  EXPECT_EQ(InUse(), "r2");
}

TEST_F(Signing, TheSameRevisionMayGainASignature) {
  ASSERT_EQ(Replace(Signed(Revision(1), {old_})), absl::OkStatus());
  ASSERT_EQ(Store(Signed(Revision(1), {old_, new_})), absl::OkStatus());
  Trust({new_});
  EXPECT_EQ(InUse(), "r1");
}

TEST_F(Signing, AMistakenListOfKeysRefusesEverything) {
  const std::string good = signing::ToLine(signing::PublicKeyOf(old_));
  const Settings update = Signed(Revision(1), {old_});
  EXPECT_EQ(RequireSignature({good})(update), absl::OkStatus());
  EXPECT_THAT(RequireSignature({})(update), IsRefused("names no key"));
  EXPECT_THAT(RequireSignature({good, good.substr(4)})(update), IsRefused("the app's key 2"));
  EXPECT_THAT(RequireSignature({ToPem(old_)})(update), IsRefused("this is a private key"));
}

}  // namespace
}  // namespace gearbox::testing
