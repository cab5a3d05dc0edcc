// Which devices and models an experiment's result is about.

#pragma once

#include "tools/report/trial.h"

namespace gearbox::schema {
struct ExperimentT;
}  // namespace gearbox::schema

namespace gearbox::report {

// Then only the runners that list the variants took part.
bool HasVariants(const schema::ExperimentT& experiment);

// Whether every unit that meets its conditions is in an arm.
bool EnrolsAll(const schema::ExperimentT& experiment);

// Adds to an experiment on variants the condition that the model is one that took part. False if
// the logs do not name them all.
bool LimitToTestedModels(const Trial& trial, schema::ExperimentT& experiment);

// Whether it has a condition on the model's file, which a rule would test on the variant instead.
bool TestsModelFile(const schema::ExperimentT& experiment);

// False only if no launch can meet the conditions of both.
bool MayBothHold(const schema::ExperimentT& a, const schema::ExperimentT& b);

}  // namespace gearbox::report
