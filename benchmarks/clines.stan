// Genomic clines from genotype likelihoods, with parental frequencies and indexes held fixed.
data {
  int L;
  int N;
  vector[N] h;
  vector[L] p0;
  vector[L] p1;
  array[L, 3] vector[N] likelihoods;
  int<lower=0, upper=1> hierarchical;
  vector[2] fixed_sd;
}
transformed data {
  vector[N] logit_h = logit(h);
}
parameters {
  vector[L] log_gradient;
  vector[L] logit_center;
  vector<lower=0>[2 * hierarchical] sigma;
}
model {
  vector[2] sds = hierarchical ? sigma : fixed_sd;
  sigma ~ normal(0, 2);
  log_gradient ~ normal(0, sds[1]);
  logit_center ~ normal(0, sds[2]);
  for (l in 1:L) {
    vector[N] phi = inv_logit(10 ^ log_gradient[l] * (logit_h - logit_center[l]));
    vector[N] f = p0[l] + (p1[l] - p0[l]) * phi;
    vector[N] g = 1 - f;
    target += sum(log((likelihoods[l, 1] .* g + 2 * likelihoods[l, 2] .* f) .* g
                      + likelihoods[l, 3] .* square(f)));
  }
}
