# The twin of preprocessing.py: the same outputs, with the same values.
label: label
source:
  names: [age, workclass, fnlwgt, education, education-num, marital-status, occupation, relationship, race, sex,
          capital-gain, capital-loss, hours-per-week, native-country, label]
  comment: "|"
features:
  age: [scale_to_0_1]
  capital-gain: [scale_to_0_1]
  capital-loss: [scale_to_0_1]
  hours-per-week: [scale_to_0_1]
  education-num: [{fill: {value: 0}}, scale_to_0_1]
  workclass: &category [strip, {vocabulary: {num_oov_buckets: 1}}]
  education: *category
  marital-status: *category
  occupation: *category
  relationship: *category
  race: *category
  sex: *category
  native-country: *category
  label: [{replace: {pattern: '\.', rewrite: ""}}, strip, {lookup: {values: [">50K", "<=50K"]}}, one_hot]
