"""Write wine.csv, cancer.csv and diabetes.csv, from data that scikit-learn ships, into the working directory."""

from sklearn.datasets import load_breast_cancer, load_diabetes, load_wine

for name, bunch in (("wine", load_wine(as_frame=True)), ("cancer", load_breast_cancer(as_frame=True))):
    bunch.data.assign(kind=bunch.target_names[bunch.target]).to_csv(f"{name}.csv", index=False)
load_diabetes(as_frame=True, scaled=False).frame.to_csv("diabetes.csv", index=False)
