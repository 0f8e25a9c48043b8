# Frozen: any change is a new version.
description: "Many classes in ten real data sets, labelled by 800 single patches in batches of 20."
seeds: 10
budget: 800
batch: 20
region: patch
tasks:
  camvid-regions-dinov2:
    {fingerprint: "60a6e4eae7dd02fc", learner: ridge, part: development, source: camvid}
  ycor-regions-dinov2:
    {fingerprint: "42e079dd727a0206", learner: ridge, part: development, source: ycor}
  suim-regions-dinov2:
    {fingerprint: "4ef30f765bf1c553", learner: ridge, part: development, source: suim}
  dlrsd-regions-dinov2:
    {fingerprint: "5b7a8d7463d4415b", learner: ridge, part: development, source: dlrsd}
  nyuv2-regions-dinov2:
    {fingerprint: "717dabe0e98fe3d9", learner: ridge, part: test, source: nyuv2}
  waterscenes-regions-dinov2:
    {fingerprint: "fc18219aa501cf64", learner: ridge, part: test, source: waterscenes}
  vocalfolds-regions-dinov2:
    {fingerprint: "47cf93b295db04c4", learner: ridge, part: test, source: vocalfolds}
  trashcan-regions-dinov2:
    {fingerprint: "11a124704b685c20", learner: ridge, part: test, source: trashcan}
  atlantis-regions-dinov2:
    {fingerprint: "72b25f1510309329", learner: ridge, part: test, source: atlantis}
  kitti-regions-dinov2:
    {fingerprint: "cd8f69adc33da1e3", learner: ridge, part: test, source: kitti}
